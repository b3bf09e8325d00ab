// The order of each row's entries by global column; see `Interior::Shifted` in Rust.
#include "common.cuh"

// A warp owns a row. An entry's place is the number of lesser ids in its row.
extern "C" __global__ void find_shifts(Pattern pattern, const GlobalOrdinal* __restrict__ ids, Offset longest, short* shifts) {
    const Offset row = thread_index() / warp_size;
    if (row >= pattern.rows || pattern.length(row) > longest) return;
    const Offset start = pattern.offsets[row];
    const int length = pattern.length(row), lane = lane_index();
    const auto id_at = [&](int slot) { return slot < length ? ids[pattern.columns[start + slot]] : skip; };
    for (int slot = lane; slot - lane < length; slot += warp_size) {
        const GlobalOrdinal own = id_at(slot);
        int place = 0;
        for (int first = 0; first < length; first += warp_size) {
            const GlobalOrdinal other = id_at(first + lane);
            for (int k = 0; k < lesser(length - first, int(warp_size)); ++k) place += from_lane<warp_size>(other, k) < own;
        }
        if (slot < length) shifts[start + place] = short(slot - place);
    }
}
