# Finds the CUDA Toolkit. Its folders differ between NVIDIA's installers, conda, Debian and the HPC
# SDK, so nvcc is asked for them. Debian's names no folder of headers, as they are in /usr/include.

NVCC ?= $(if $(CUDA_HOME),$(CUDA_HOME)/bin/nvcc,$(or $(shell command -v nvcc),/usr/local/cuda/bin/nvcc))
NVCC := $(NVCC)
CUDA_RELEASE := $(shell $(NVCC) --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\),.*/\1/p')

ifneq ($(filter-out clean uninstall dist format,$(or $(MAKECMDGOALS),all)),)
ifeq ($(CUDA_RELEASE),)
$(error cannot run $(NVCC). Install the CUDA Toolkit, 12.1 or later, or set CUDA_HOME. Only a wheel from `make wheel` needs none)
else ifneq ($(filter 7.% 8.% 9.% 10.% 11.% 12.0,$(CUDA_RELEASE)),)
$(error $(NVCC) is from CUDA $(CUDA_RELEASE), and gridtune needs 12.1 or later. Set CUDA_HOME)
endif
endif

# The executable and the tests run nvcc too, and must find this one.
ifneq ($(shell command -v nvcc),$(shell command -v $(NVCC)))
export PATH := $(abspath $(dir $(NVCC))):$(PATH)
endif

nvcc_folders := $(shell $(NVCC) --dryrun -x cu -c /dev/null 2>&1 \
	| sed -n 's/"//g; s/^.\$$ \(INCLUDES\|LIBRARIES\)=//p')
folders_of = $(abspath $(patsubst $(1)%,%,$(filter $(1)%,$(nvcc_folders))))
CUDA_INCLUDE_DIRS := $(filter-out /usr/include,$(call folders_of,-I))
CUDA_LIBRARY_DIRS := $(filter-out %/stubs,$(call folders_of,-L))

CUDA_CFLAGS := $(addprefix -isystem ,$(CUDA_INCLUDE_DIRS))
CUDA_LIBS := $(addprefix -L,$(CUDA_LIBRARY_DIRS)) -lcudart_static -ldl -lrt

# From the P100 on, the common architectures that this toolkit can compile for.
TOOLKIT_ARCHS := $(filter 60 70 75 80 86 89 90 100 120, \
	$(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code 2>/dev/null)))
