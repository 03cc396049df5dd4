# Holds today's library to release 1.0. tests/release/1.0 has that release's headers and interface.

# ---- A program written for 1.0, compiled against three headers.

CALLERS := $(addprefix $(BUILD)/tests/caller_,1.0 current longer)

# The header as a later release might have it: each struct that begins with its size has grown.
$(BUILD)/release/longer/gridtune.h: include/gridtune.h
	$(call begin,GEN)
	sed -e '1i #define LATER_FIELDS' \
		-e '/^    size_t struct_size;/,/^}/s/^}/    unsigned char later[24];\n}/' $< >$@

$(BUILD)/obj/release/caller_1.0.o: tests/release/1.0/gridtune.h
$(BUILD)/obj/release/caller_current.o: include/gridtune.h
$(BUILD)/obj/release/caller_longer.o: $(BUILD)/release/longer/gridtune.h
$(BUILD)/obj/release/caller_%.o: tests/release/caller.c tests/release/kernels.h \
		tests/support/testing.h $(C_STAMP)
	$(call begin,CC)
	$(CC) -I$(dir $(filter %/gridtune.h,$^)) $(C_FLAGS) -c $< -o $@

$(CALLERS): $(BUILD)/tests/%: $(BUILD)/obj/release/%.o $(BUILD)/obj/tests/release/kernels.c.o \
		$(SUPPORT) $(STAND_IN) $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $(call group,$^) $(TEST_LIBS) -o $@

.PHONY: check-callers check-abi abi
check: check-callers check-abi
check-callers: $(CALLERS)
	for caller in $^; do $$caller || exit 1; done

# ---- The binary interface. packaging/abi.txt shows each change of it in a commit's diff.

$(BUILD)/abi.txt: packaging/abi.py include/gridtune.h $(SHARED_LIBRARY) tests/release/abi_breaks.py
	$(call begin,GEN)
	python3 $< $(SHARED_LIBRARY) $(CC) -Iinclude $(CUDA_CFLAGS) >$@
	python3 tests/release/abi_breaks.py tests/release/1.0/abi.txt $@

abi: $(BUILD)/abi.txt
	cp $< packaging/abi.txt

check-abi: $(BUILD)/abi.txt
	python3 -B -m unittest discover --quiet tests/release
	diff -u packaging/abi.txt $< || { echo "The interface has grown: run 'make abi'." >&2; exit 1; }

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
