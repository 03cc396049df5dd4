# The suite makes each allocation fail in turn.
$(BUILD)/tests/test_ptxas: private TEST_LIBS += -Wl,--wrap=calloc
