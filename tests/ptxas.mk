# The suite makes each allocation fail in turn.
$(BUILD)/tests/test_ptxas: private TEST_LIBS += -Wl,--wrap=calloc

# This one reaches __cxa_demangle.
$(BUILD)/tests/test_explain: private TEST_LIBS += -lstdc++
