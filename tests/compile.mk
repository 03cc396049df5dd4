# It builds a program with the header that the sweep writes.
$(BUILD)/tests/gpu_sweep_file: | $(SHARED_LIBRARY)
