# What the library's suites need beyond the common rules, and the targets for threads and MPI.

$(BUILD)/tests/test_failures: private LINK_FLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(BUILD)/obj/tests/gpu/test_streams.cu.o: private CU_FLAGS += --default-stream per-thread

$(BUILD)/tests/libplanted.so: $(BUILD)/obj/tests/sources/planted.cu.o
	$(call begin,LINK)
	$(CXX) -shared -Wl,-soname,$(@F) $< $(CUDA_LIBS) -o $@
$(BUILD)/obj/tests/test_fingerprint.c.o: private C_FLAGS += -fno-pic
$(BUILD)/tests/test_fingerprint: private LINK_FLAGS += -no-pie -Wl,-rpath,'$$ORIGIN'
$(BUILD)/tests/test_fingerprint: $(BUILD)/obj/tests/test_fingerprint.c.o \
		$(BUILD)/tests/libplanted.so $(SUPPORT) $(CORE)
	$(CC) $(LINK_FLAGS) $^ $(TEST_LIBS) -o $@

$(BUILD)/obj/tests/mpi/test_ranks.c.o: private C_FLAGS += $(MPI_CFLAGS)
$(BUILD)/tests/mpi_ranks: $(BUILD)/obj/tests/mpi/test_ranks.c.o $(STAND_IN) $(SUPPORT) $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $(call group,$^) $(MPI_LIBS) $(TEST_LIBS) -o $@

# On this host alone, as any user and with any number of cores. A rank that waits for ever fails.
MPIRUN ?= mpirun --allow-run-as-root --oversubscribe --timeout 240 --mca pml ob1 \
	--mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1

.PHONY: check-mpi check-threads check-sanitizers check-fuzz fuzzers
check-mpi: $(BUILD)/tests/mpi_ranks $(BUILD)/examples/ranks
	@for ranks in 1 2 8; do $(MPIRUN) -n $$ranks $< || exit 1; done

# The sanitizers miss nothing at -O1, which compiles in half the time. Their reports need only lines.
SANITIZED = HELPERS=$(HELPERS) CFLAGS='-O1 -g1'
check-sanitizers check-threads check-fuzz: $(HELPERS)

check-sanitizers:
	$(MAKE) $(SANITIZED) BUILD=$(BUILD)/address SANITIZE=address,undefined CUDA_ARCH=$(PTX_ARCH) check

# It needs nothing of src/cli, which check-threads would otherwise compile.
$(BUILD)/tests/test_threads: $(BUILD)/obj/tests/test_threads.c.o $(SUPPORT) $(STAND_IN) $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $(call group,$^) $(TEST_LIBS) -o $@

# ThreadSanitizer needs a fixed layout of memory on recent kernels.
check-threads:
	$(MAKE) $(SANITIZED) BUILD=$(BUILD)/thread SANITIZE=thread $(BUILD)/thread/tests/test_threads
	setarch -R $(BUILD)/thread/tests/test_threads

# Each libFuzzer target runs from its seeds for FUZZ_SECONDS. With a FUZZ_SEED of 0, each run differs.
FUZZ_SECONDS ?= 10
FUZZ_SEED ?= 1
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.c.o $(TOOL) $(STAND_IN) $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) -fsanitize=fuzzer $(call group,$^) -ljansson -lstdc++ $(LIBS) -o $@
fuzzers: $(FUZZ_NAMES:%=fuzz-%)
fuzz-%: $(BUILD)/tests/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	@$< -max_total_time=$(FUZZ_SECONDS) -seed=$(FUZZ_SEED) -close_fd_mask=3 -verbosity=0 \
		-artifact_prefix=$(BUILD)/ $(BUILD)/corpus/$* tests/fuzz/seeds/$* 2> $<.log || { cat $<.log; false; }
	@echo "fuzz_$*: no failure"
check-fuzz:
	$(MAKE) HELPERS=$(HELPERS) BUILD=$(BUILD)/fuzz CC=clang \
		SANITIZE=fuzzer-no-link,address,undefined fuzzers
