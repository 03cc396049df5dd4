BENCHES += $(BUILD)/bench/crowd

$(BUILD)/bench/crowd: $(BUILD)/obj/bench/crowd.c.o $(CORE) $(GPU)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $(call group,$^) $(LIBS) -o $@
