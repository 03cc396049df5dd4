# Each test_* file is a program. Those in tests/ link the stand-in for src/gpu; those in tests/gpu/
# link the real one. `make run-NAME` runs tests/test_NAME.c, and `make run-gpu-NAME` the other kind.

TEST_NAMES := $(patsubst tests/test_%.c,%,$(wildcard tests/test_*.c))
GPU_TEST_NAMES := $(patsubst tests/gpu/test_%.cu,%,$(wildcard tests/gpu/test_*.cu))
TESTS := $(TEST_NAMES:%=$(BUILD)/tests/test_%)
GPU_TESTS := $(GPU_TEST_NAMES:%=$(BUILD)/tests/gpu_%)

SUPPORT := $(BUILD)/obj/support.a
STAND_IN := $(BUILD)/obj/stand_in.a
$(SUPPORT): $(call objects,tests/support/*.c)
$(STAND_IN): $(call objects,tests/stand_in/*.c)

# Static, so that the GPU suites also run on a machine without Check.
CHECK_LIBS = -Wl,-Bstatic $(filter-out -lm -lrt -pthread -lpthread,$(shell pkg-config --static --libs check)) -Wl,-Bdynamic
TEST_LIBS = $(CHECK_LIBS) -ljansson -lstdc++ -lutil $(LIBS)

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/test_%.c.o $(SUPPORT) $(TOOL) $(STAND_IN) $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $(call group,$^) $(TEST_LIBS) -o $@

$(BUILD)/tests/gpu_%: $(BUILD)/obj/tests/gpu/test_%.cu.o $(SUPPORT) $(TOOL) $(SUITE) $(CORE) $(GPU)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $(call group,$^) $(TEST_LIBS) -o $@

.PHONY: check check-gpu test-programs gpu-test-programs
test-programs: $(TESTS) $(EXECUTABLE) $(EXAMPLES)
gpu-test-programs: $(GPU_TESTS) $(EXECUTABLE) $(EXAMPLES)

check: $(TEST_NAMES:%=run-%)
run-%: $(BUILD)/tests/test_% $(EXECUTABLE) $(EXAMPLES)
	@$<

# One after the other, even under -j: they share the GPU.
check-gpu: gpu-test-programs
	@status=0; for suite in $(GPU_TESTS); do $$suite || status=1; done; exit $$status
run-gpu-%: $(BUILD)/tests/gpu_% $(EXECUTABLE) $(EXAMPLES)
	@$<
