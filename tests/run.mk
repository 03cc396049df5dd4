# The programs that the suites for `gridtune run` run.

$(BUILD)/tests/scale_program: $(BUILD)/obj/tests/sources/scale_program.c.o $(BUILD)/tests/driver/libcuda.so.1
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ -lm -o $@
$(BUILD)/tests/test_run: | $(BUILD)/tests/scale_program $(BUILD)/tests/driver_client
