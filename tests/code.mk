# The suites for src/binary.

# tests/stand_in/code.c must be taken from its archive before the real src/binary/loaded.c is.
$(foreach kind,test mpi caller fuzz,$(eval \
	$(BUILD)/tests/$(kind)_%: private LINK_FLAGS += -Wl,--undefined=gt_loaded_describe))

$(BUILD)/tests/derived.fatbin: tests/sources/derived.cu tests/sources/derived.h $(CU_STAMP)
	$(call begin,NVCC)
	$(NVCC) -arch=sm_90 -lineinfo -fatbin $< -o $@
$(BUILD)/tests/test_derive: | $(BUILD)/tests/derived.fatbin
$(BUILD)/tests/test_code: private LINK_FLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
