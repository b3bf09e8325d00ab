/* Checks, and the ranks that the tests run on. With USE_MPI those are the world's after a plain
 * MPI_Init, and then those of the same parity. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef USE_MPI
#define OMPI_SKIP_MPICXX
#include <mpi.h>
#endif

#include <sparsemble.h>

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define OK(call) EXPECT((call) == SPARSEMBLE_OK)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(sparsemble_last_message(), words) != NULL)
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define INT32S(array) sparsemble_int32s(array, LENGTH(array))
#define DOUBLES(array) sparsemble_doubles(array, LENGTH(array))

static sparsemble_comm comm;
static sparsemble_device device;
static int rank, ranks, has_gpu;

static inline void expect(int holds, const char *text, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: rank %d of %d: %s\nlast message: %s\n", file, line, rank, ranks, text, sparsemble_last_message());
    exit(1);
}

/* Runs on the host, and on the GPU if there is one. */
static inline void on_each_device(void (*tests)(void)) {
    sparsemble_device_info info;
    const char *required = getenv("SPARSEMBLE_REQUIRE");
    OK(sparsemble_comm_rank(comm, &rank, &ranks));
    OK(sparsemble_device_host(comm, &device));
    OK(sparsemble_device_set_threads(device, 2));
    has_gpu = 0;
    tests();
    sparsemble_device_destroy(device);

    OK(sparsemble_device_auto(comm, &device));
    OK(sparsemble_device_describe(device, &info));
    has_gpu = info.gpu >= 0;
    EXPECT(has_gpu || !required || !strstr(required, "gpu"));
    if (has_gpu) tests();
    sparsemble_device_destroy(device);
    sparsemble_comm_destroy(comm);
}

static inline int run(void (*tests)(void)) {
#ifdef USE_MPI
    MPI_Comm half;
    MPI_Init(NULL, NULL);
    OK(sparsemble_comm_from_mpi(MPI_COMM_WORLD, &comm));
    on_each_device(tests);
    /* The library's duplicate outlives the communicator that it was made from. */
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    OK(sparsemble_comm_from_mpi(half, &comm));
    MPI_Comm_free(&half);
    on_each_device(tests);
    MPI_Finalize();
#else
    OK(sparsemble_comm_serial(&comm));
    on_each_device(tests);
#endif
    return 0;
}
