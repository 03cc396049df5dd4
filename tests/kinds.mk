# The programs that test_kinds and test_run_search run.

$(BUILD)/tests/kernel_kinds: tests/sources/kernel_kinds.cu $(CU_STAMP) $(ARCH_STAMP)
	$(call begin,NVCC)
	$(NVCC) $< $(CU_FLAGS) $(GENCODE) -o $@
$(BUILD)/tests/gpu_kinds: | $(BUILD)/tests/kernel_kinds

$(BUILD)/tests/test_run_search: | $(BUILD)/tests/scale_program
