BENCHES += $(BUILD)/bench/derived

$(BUILD)/bench/derived: $(BUILD)/obj/bench/derived.cu.o $(SUITE) $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ $(LIBS) -o $@
