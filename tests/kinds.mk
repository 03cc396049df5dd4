# The programs that test_kinds runs.

$(BUILD)/tests/kernel_kinds: tests/sources/kernel_kinds.cu $(CU_STAMP) $(ARCH_STAMP)
	$(call begin,NVCC)
	$(NVCC) $< $(CU_FLAGS) $(GENCODE) -o $@
$(BUILD)/tests/gpu_kinds: | $(BUILD)/tests/kernel_kinds

