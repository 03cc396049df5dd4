/* What the kernels of derived.cu share with the suites that launch them. */
#ifndef GT_TESTS_SOURCES_DERIVED_H
#define GT_TESTS_SOURCES_DERIVED_H

enum { DERIVED_SHARED_BYTES = 4000, DERIVED_INPUTS = 251 };

typedef struct derived_fields {
    signed char tiny;
    float offset;
    double step;
    int divisor;
    int list[4];
} derived_fields;

#endif
