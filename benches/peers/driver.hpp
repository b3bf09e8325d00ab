// What the C++ drivers share: the exported workload, the stopwatch, the check and the output.
// The file layout is that of assembly/export.rs, and the formulas are those of assembly/check.rs.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

inline int rank() {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

inline int ranks() {
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

inline uint64_t scramble(uint64_t id) {
    const uint64_t product = (id + 1) * 0x9E3779B97F4A7C15;
    return product ^ (product >> 32);
}

// The entry of the vector that every matrix is applied to.
inline double probe(uint64_t id) { return double(1 + scramble(id) % 1024); }

// One rank's part of a workload.
struct Workload {
    struct Header {
        uint64_t first_contribution, global_cells, first_cell, global_rows, first_row, rows, fingerprint;
        double energy;
    };

    std::string name;
    Header header;
    std::vector<int64_t> unknowns;       // of each cell, in global ordinals
    std::vector<int64_t> starts;         // of each cell's unknowns, and their end
    std::vector<int64_t> owned_columns;  // how many of each owned row's entries lie in this rank's columns
    std::vector<int64_t> ghost_columns;  // and how many in other ranks'
    std::vector<double> cell_matrices;

    Workload(const std::string& folder, const std::string& name) : name(name) {
        const std::string path = folder + "/" + name + "." + std::to_string(rank());
        std::ifstream file(path, std::ios::binary);
        if (!file) throw std::runtime_error("cannot open " + path);
        file.exceptions(std::ios::failbit);
        file.read(reinterpret_cast<char*>(&header), sizeof header);
        for (auto* array : {&unknowns, &starts, &owned_columns, &ghost_columns}) {
            uint64_t length;
            file.read(reinterpret_cast<char*>(&length), sizeof length);
            array->resize(length);
            file.read(reinterpret_cast<char*>(array->data()), length * sizeof(int64_t));
        }
        size_t contributions = 0;
        for_each_cell([&](size_t, size_t size, size_t) { contributions += size * size; });
        cell_matrices.resize(contributions);
        uint32_t position = header.first_contribution;
        for (double& value : cell_matrices) value = 1 + (position++ * 0x9E3779B1u >> 24);
    }

    // Calls `use` with the place of each cell's first unknown, its size, and the place of its matrix.
    template <class Use>
    void for_each_cell(Use use) const {
        for (size_t cell = 0, first_value = 0; cell + 1 < starts.size(); ++cell) {
            const size_t size = starts[cell + 1] - starts[cell];
            use(size_t(starts[cell]), size, first_value);
            first_value += size * size;
        }
    }

    // Collective. Throws unless `product`, this rank's rows of a matrix times the probe, is right.
    void check(const double* product) const {
        uint64_t sum = 0;
        for (uint64_t row = 0; row < header.rows; ++row) {
            if (double(uint64_t(product[row])) != product[row]) throw std::runtime_error("wrong matrix for " + name);
            sum += (scramble(header.first_row + row) | 1) * uint64_t(product[row]);
        }
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
        if (sum != header.fingerprint) throw std::runtime_error("wrong matrix for " + name);
    }

    void report(const char* phase, const char* implementation, const std::string& variant, double ms) const {
        if (rank() != 0) return;
        std::printf(R"({"workload":"%s","device":"host","ranks":%d,"threads":1,"phase":"%s","implementation":"%s",)"
                    R"("ms":%.6g,"variant":"%s","cells":%llu})"
                    "\n",
                    name.c_str(), ranks(), phase, implementation, ms, variant.c_str(),
                    static_cast<unsigned long long>(header.global_cells));
        std::fflush(stdout);
    }
};

// Collective. The median time of `run` on the slowest rank, by the rule of assembly/stopwatch.rs.
// `prepare` precedes every run and is not timed.
template <class Prepare, class Run>
double median_ms(Prepare prepare, Run run) {
    constexpr size_t fewest_samples = 3, most_samples = 15;
    constexpr double enough_ms = 300;
    const auto sample = [&] {
        prepare();
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        run();
        double ms = 1e3 * (MPI_Wtime() - start);
        MPI_Allreduce(MPI_IN_PLACE, &ms, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        return ms;
    };
    sample();
    std::vector<double> samples;
    for (double total = 0; samples.size() < fewest_samples || (samples.size() < most_samples && total < enough_ms);) {
        total += samples.emplace_back(sample());
    }
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}

template <class Run>
double median_ms(Run run) {
    return median_ms([] {}, run);
}
