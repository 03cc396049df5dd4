# Every heap of the library comes from calloc.
$(BUILD)/tests/test_source: private LINK_FLAGS += -Wl,--wrap=calloc
