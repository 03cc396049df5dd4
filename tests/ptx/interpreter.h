/* Runs a PTX kernel on the host, so that a variant can be compared with its original.
 *
 * Integer, address and control instructions are exact. Any other pure instruction gives a hash of
 * its name and inputs, and global memory starts as a hash of its address, so a kernel needs no
 * inputs. The interpreter reads bodies itself, so that a fault in the rewriter's parser shows too.
 */
#ifndef GT_TESTS_PTX_INTERPRETER_H
#define GT_TESTS_PTX_INTERPRETER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ptx_program ptx_program;
typedef struct ptx_memory ptx_memory;

/* Fails the test if the text cannot be read. Each program's variables have their own addresses. */
ptx_program *ptx_load(const char *text);
void ptx_unload(ptx_program *program);
uint64_t ptx_address_of(const ptx_program *program, const char *variable);

/* Global memory, with the initial values of the program's variables. */
ptx_memory *ptx_memory_create(const ptx_program *program);
void ptx_memory_free(ptx_memory *memory);

/* Adds another program's variables. Reading them does not count as a read. */
void ptx_memory_add(ptx_memory *memory, const ptx_program *program);

/* Gives one program's variable the value of the other's, if it has one of that name. */
void ptx_memory_copy(ptx_memory *memory, const ptx_program *to, const ptx_program *from,
                     const char *variable);

/* Neither counts as an access. */
void ptx_memory_set(ptx_memory *memory, uint64_t address, const void *bytes, size_t size);
void ptx_memory_get(ptx_memory *memory, uint64_t address, void *bytes, size_t size);

size_t ptx_bytes_written(const ptx_memory *memory);

/* NULL if both had the same bytes written with the same values, and `variant` had none read that
 * `original` had not. Otherwise the first difference. */
const char *ptx_memory_difference(const ptx_memory *original, const ptx_memory *variant);

typedef struct ptx_launch {
    const char *kernel;
    uint32_t grid[3], block[3];
    size_t shared_bytes;
    void *const *args;
    uint32_t first_block; /* in x: those before it are left out, so that a huge grid can be run */
    bool overlaps;        /* the kernel before it may run until a thread has waited for it */
    bool backwards;       /* the order of blocks, and of threads between barriers */
    const char *counted;  /* NULL, or the start of the names of the instructions to count */
} ptx_launch;

typedef struct ptx_outcome {
    const char *fault; /* NULL, or what the kernel did wrong */
    bool is_exact;     /* no result was a hash */
    uint64_t counted;
    uint64_t printed; /* a hash of the formats that printf was given */
} ptx_outcome;

ptx_outcome ptx_run(const ptx_program *program, const ptx_launch *launch, ptx_memory *memory);

#endif
