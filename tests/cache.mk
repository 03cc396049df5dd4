# So that a test can stand for an older SQLite, and need not wait out a lock's time limit.
$(BUILD)/tests/test_cache_hazards: private LINK_FLAGS += -Wl,--wrap=sqlite3_db_config
$(BUILD)/tests/test_cache_hazards $(BUILD)/tests/test_store: private LINK_FLAGS += \
	-Wl,--wrap=clock_gettime
$(BUILD)/tests/test_cache_hazards: private TEST_LIBS += -lstdc++
$(BUILD)/tests/test_captures: | $(BUILD)/tests/scale_program
