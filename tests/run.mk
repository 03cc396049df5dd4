# The programs that the suites for `gridtune run` run.

$(BUILD)/tests/scale_program: $(BUILD)/obj/tests/sources/scale_program.c.o $(BUILD)/tests/driver/libcuda.so.1
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ -lm -ldl -o $@
$(addprefix $(BUILD)/tests/test_,run run_search run_settings tune_program): | \
	 $(BUILD)/tests/scale_program $(BUILD)/tests/driver_client

# The same program with the driver's folder in a DT_RPATH: its own, or that of a vendor's library.
DRIVER_IN_RPATH := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/driver'
SCALE_PARTS := $(BUILD)/obj/tests/sources/scale_program.c.o $(BUILD)/tests/driver/libcuda.so.1
$(BUILD)/tests/scale_rpath: $(SCALE_PARTS)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ $(DRIVER_IN_RPATH) -lm -ldl -o $@
$(BUILD)/tests/libcublas_scale.so: $(SCALE_PARTS)
	$(call begin,LINK)
	$(CC) -shared -Wl,-soname,$(@F) $(LINK_FLAGS) $^ $(DRIVER_IN_RPATH) -lm -ldl -o $@
$(BUILD)/tests/scale_library: $(BUILD)/tests/libcublas_scale.so
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ -Wl,--enable-new-dtags,-rpath,'$$ORIGIN' -o $@
$(BUILD)/tests/test_ways_in $(BUILD)/tests/test_jit: | \
	$(addprefix $(BUILD)/tests/scale_,program rpath library)

# One source, with the static runtime, the shared one, and per-thread streams and the driver linked.
WAYS := $(addprefix $(BUILD)/tests/ways_,static shared driver)
$(BUILD)/tests/ways_shared: private CU_FLAGS += -cudart shared \
	$(CUDA_LIBRARY_DIRS:%=-Xlinker -rpath=%)
$(BUILD)/tests/ways_driver: private CU_FLAGS += --default-stream per-thread -DLINKS_THE_DRIVER -lcuda
$(WAYS): tests/sources/launch_ways.cu tests/sources/ways_kernel.cuh $(CU_STAMP) $(ARCH_STAMP)
	$(call begin,NVCC)
	$(NVCC) $< $(CU_FLAGS) $(GENCODE) -lpthread -o $@
$(BUILD)/tests/ways.fatbin: tests/sources/launch_ways.cu tests/sources/ways_kernel.cuh $(CU_STAMP) \
		$(ARCH_STAMP)
	$(call begin,NVCC)
	$(NVCC) $(CU_FLAGS) $(GENCODE) -fatbin $< -o $@
$(BUILD)/tests/gpu_run: | $(WAYS) $(BUILD)/tests/ways.fatbin
