# The scripted driver, and the scripts for it. A suite links it with $(STAND_IN), which holds the
# real src/gpu, and $(STAND_IN_FLAGS). Any other process needs LD_LIBRARY_PATH=$(BUILD)/tests/driver,
# and STAND_IN_SCRIPT=$(BUILD)/tests/scripts/NAME.so for kernels of its own.

DRIVER := $(BUILD)/tests/driver/libcuda.so.1
SCRIPTS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/scripts/*.c))

$(DRIVER): $(call objects,tests/stand_in/driver/*.c)
	$(call begin,LINK)
	$(CC) -shared -Wl,-soname,$(@F),-Bsymbolic-functions $(LINK_FLAGS) $^ -lm -ldl -o $@

$(BUILD)/tests/scripts/%.so: $(BUILD)/obj/tests/scripts/%.c.o $(DRIVER)
	$(call begin,LINK)
	$(CC) -shared $(LINK_FLAGS) $^ -lm -o $@

# tests/stand_in/code.c takes the place of the real fingerprints.
$(STAND_IN): $(GPU_OBJECTS) | $(DRIVER) $(SCRIPTS)

STAND_IN_FLAGS = -Wl,--push-state,--no-as-needed $(DRIVER) -Wl,--pop-state,-rpath,'$$ORIGIN/driver' \
	-Wl,--wrap=gt_gpu_launch,--wrap=gt_gpu_range_begin,--wrap=gt_gpu_range_end
$(BUILD)/tests/test_%: private LINK_FLAGS += $(STAND_IN_FLAGS)
$(BUILD)/tests/mpi_%: private LINK_FLAGS += $(STAND_IN_FLAGS)
$(BUILD)/tests/caller_%: private LINK_FLAGS += $(STAND_IN_FLAGS)
$(BUILD)/tests/fuzz_%: private LINK_FLAGS += $(STAND_IN_FLAGS)
$(TESTS): | $(DRIVER)

$(BUILD)/tests/driver_client: $(BUILD)/obj/tests/sources/driver_client.c.o $(GPU)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ -ldl -o $@
$(BUILD)/tests/test_driver: | $(BUILD)/tests/driver_client
