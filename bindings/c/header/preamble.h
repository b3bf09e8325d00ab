/* sparsemble: finite-element sparse assembly on threads, under MPI and on CUDA GPUs.
 * This header is C99 and C++.
 * It is written by `cargo run -p sparsemble-header --example generate`; do not edit it.
 *
 * Failures   A call returns SPARSEMBLE_OK or a status, and sparsemble_last_message() says why.
 * Ranks      A call marked "Collective" must be made by all ranks, in the same order. If one rank's
 *            arguments are bad, all get the failure; but a null first handle names no ranks to tell.
 * Handles    Each is destroyed once, in any order: an object keeps alive what it needs. Destroying
 *            null does nothing. A call that fails leaves null in the place for a new handle.
 * Results    A pointer to a number that the call gives may be null, unless it is the only result.
 * Ids        Any of the four integer types. They may have gaps, and -1 leaves one out.
 * GPUs       Calls are queued on the device's stream, and wait only to give the host a result.
 */
#ifndef SPARSEMBLE_H
#define SPARSEMBLE_H

#include <stdint.h>

/* A group of ranks. */
typedef struct sparsemble_comm_object *sparsemble_comm;
/* The host or one GPU, with the host threads that the rank may use. */
typedef struct sparsemble_device_object *sparsemble_device;
/* Memory on a device. */
typedef struct sparsemble_buffer_object *sparsemble_buffer;
/* Which rank holds which id. An id's position on a rank is its local index there. */
typedef struct sparsemble_map_object *sparsemble_map;
/* The plan that fills matrices and vectors from one set of cells, without searching. */
typedef struct sparsemble_assembler_object *sparsemble_assembler;
/* A sparse matrix whose rows are spread over the ranks. */
typedef struct sparsemble_matrix_object *sparsemble_matrix;
/* The plan of a product of matrices, for any values on their patterns. */
typedef struct sparsemble_product_object *sparsemble_product;
/* A value for each id of a map, in one or more columns. */
typedef struct sparsemble_vector_object *sparsemble_vector;
/* A set of unknowns whose values are fixed. */
typedef struct sparsemble_dirichlet_object *sparsemble_dirichlet;
/* What fixing unknowns took out of a matrix, for moving it to right-hand sides. */
typedef struct sparsemble_lifting_object *sparsemble_lifting;
/* Unknowns that are given in terms of others. */
typedef struct sparsemble_constraints_object *sparsemble_constraints;
/* The plan that applies constraints to the matrices of one pattern. */
typedef struct sparsemble_condenser_object *sparsemble_condenser;
/* What condensing took out of a matrix, for right-hand sides and reactions. */
typedef struct sparsemble_affine_lifting_object *sparsemble_affine_lifting;
/* A method and a preconditioner for one matrix. */
typedef struct sparsemble_solver_object *sparsemble_solver;
