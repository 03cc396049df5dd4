# Holds today's library to release 1.0. tests/release/1.0 has that release's headers and interface.

# ---- 1.0's executable, at $(BUILD)/release/gridtune-1.0, for tests of the files that it writes.
# It is built from the repository's history. Where that cannot be, the link is left out.

RELEASE_COMMIT := 7d689c6ef6cf35518334c7f49ede88aabd15f621
RELEASE_TREE ?= $(abspath $(BUILD)/release/1.0)
export RELEASE_TREE

$(RELEASE_TREE)/build/bin/gridtune:
	$(call begin,MAKE)
	git archive $(RELEASE_COMMIT) | tar -x -C $(RELEASE_TREE)
	$(MAKE) -s -C $(RELEASE_TREE) BUILD=build SANITIZE= WERROR= CUDA_ARCH=$(PTX_ARCH) NVCC=$(NVCC) \
		CFLAGS='-O0 $(CUDA_CFLAGS)' LDFLAGS='$(CUDA_LIBRARY_DIRS:%=-L%)' build/bin/gridtune

.PHONY: release-executable
ifneq ($(filter 12.1 12.2 12.3 12.4 12.5 12.6,$(CUDA_RELEASE)),)
release-executable:
	@echo "Skipping the tests that run release 1.0: it needs CUDA 12.8."
else ifeq ($(shell git cat-file -t $(RELEASE_COMMIT) 2>/dev/null),)
release-executable:
	@echo "Skipping the tests that run release 1.0: only a full git clone has its sources."
else
release-executable: $(RELEASE_TREE)/build/bin/gridtune
	mkdir -p $(BUILD)/release
	ln -sf $< $(BUILD)/release/gridtune-1.0
endif
