# Run against release 1.0 too, if that can be built.
run-records: release-executable

# The listings demangle.
$(BUILD)/tests/test_show: private TEST_LIBS += -lstdc++
