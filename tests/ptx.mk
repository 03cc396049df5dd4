# The interpreter in tests/ptx, and the suites there that use it.

INTERPRETER := $(BUILD)/obj/interpreter.a
$(INTERPRETER): $(filter-out $(call objects,tests/ptx/test_*.c),$(call objects,tests/ptx/*.c))
$(BUILD)/tests/gpu_interpreter $(BUILD)/tests/gpu_rounding: $(INTERPRETER)

PTX_TEST_NAMES := $(patsubst tests/ptx/test_%.c,%,$(wildcard tests/ptx/test_*.c))
$(PTX_TEST_NAMES:%=$(BUILD)/tests/test_%): $(BUILD)/tests/%: $(BUILD)/obj/tests/ptx/%.c.o \
		$(INTERPRETER) $(SUPPORT) $(STAND_IN) $(CORE) | $(BUILD)/tests/derived.fatbin
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $(call group,$^) $(TEST_LIBS) -o $@
check: $(PTX_TEST_NAMES:%=run-%)

.PHONY: check-mutants
check-mutants:
	python3 tests/ptx/mutants.py
