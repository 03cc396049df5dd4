# The suites for src/binary.

# tests/stand_in/code.c must be taken from its archive before the real src/binary/loaded.c is.
$(foreach kind,test mpi caller fuzz,$(eval \
	$(BUILD)/tests/$(kind)_%: private LINK_FLAGS += -Wl,--undefined=gt_loaded_describe))

$(BUILD)/tests/derived.fatbin: tests/sources/derived.cu tests/sources/derived.h $(CU_STAMP)
	$(call begin,NVCC)
	$(NVCC) -arch=sm_90 -lineinfo -fatbin $< -o $@
$(BUILD)/tests/test_derive: | $(BUILD)/tests/derived.fatbin
$(BUILD)/tests/test_code: private LINK_FLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(BUILD)/tests/test_other_arch: | $(addprefix $(BUILD)/tests/scale_,program library)

# One source is both files of a program with relocatable code.
LINKED := $(BUILD)/tests/linked $(BUILD)/tests/linked_with_gridtune
LINKED_OBJECTS := $(LINKED:$(BUILD)/tests/%=$(BUILD)/obj/tests/%.o) $(BUILD)/obj/tests/linked_second.o
$(BUILD)/obj/tests/linked_second.o: private CU_FLAGS += -DSECOND
$(BUILD)/obj/tests/linked_with_gridtune.o: private CU_FLAGS += -DWITH_GRIDTUNE
$(LINKED_OBJECTS): tests/sources/linked.cu $(wildcard include/*) $(CU_STAMP) $(ARCH_STAMP)
	$(call begin,NVCC)
	$(NVCC) $(CU_FLAGS) $(GENCODE) -dc $< -o $@
$(LINKED): $(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/tests/linked_second.o $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(NVCC) $(CU_FLAGS) $(GENCODE) -dlink $(filter %.o,$^) -o $(<:.o=_device.o)
	$(CXX) $(LINK_FLAGS) $(<:.o=_device.o) $^ $(LIBS) -o $@
$(BUILD)/tests/gpu_linked: | $(LINKED)
