# gridtune against other ways of choosing a launch. It needs a GPU; peers.py adds Kernel Tuner.

BENCHES += $(BUILD)/bench/peers

$(BUILD)/bench/peers: $(call objects,bench/peers*.c) $(SUITE) $(CORE) $(GPU)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ -ljansson $(LIBS) -o $@
