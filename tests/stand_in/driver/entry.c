/* How a program finds the driver's functions and the texts of its errors. */
#include "stand_in/driver/model.h"

typedef void (*any_function)(void);

#define ENTRY(name, since) {"cu" #name, since, (any_function)cu##name},
static const struct {
    const char *name;
    int since;
    any_function function;
} entries[] = {
    /* clang-format off */
    GT_DRIVER_FUNCTIONS(ENTRY)
    ENTRY(GetProcAddress, 12000)
    ENTRY(GraphKernelNodeSetParams, 12000)
    ENTRY(FuncGetName, 12030)
    ENTRY(FuncGetParamInfo, 12040)
    ENTRY(CtxRecordEvent, 12050)
    ENTRY(StreamGetGreenCtx, 12040)
    ENTRY(CtxFromGreenCtx, 12040)
#if CUDA_VERSION >= 12040
    ENTRY(GreenCtxGetDevResource, 12040)
#endif
    /* clang-format on */
};

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    (void)flags;
    *function = NULL;
    for (size_t i = 0; i < GT_COUNT(entries); i++)
        if (strcmp(symbol, entries[i].name) == 0 && entries[i].since <= version &&
            entries[i].since <= fake.driver_version)
            memcpy((void *)function, (const void *)&entries[i].function, sizeof *function);
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    if (error == CUDA_ERROR_ILLEGAL_ADDRESS)
        *text = "an illegal memory access";
    else
        *text = error == CUDA_ERROR_NO_DEVICE ? "no device is detected" : "a scripted error";
    return CUDA_SUCCESS;
}
