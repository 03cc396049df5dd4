/* Apart from the rest, so that a program with a main of its own can use that too. */
#include "support/testing.h"

int main(void)
{
    return run_suite();
}
