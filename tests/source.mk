# Every heap of the library comes from calloc, and every worker from posix_spawn.
$(BUILD)/tests/test_source: private LINK_FLAGS += -Wl,--wrap=calloc,--wrap=posix_spawn
