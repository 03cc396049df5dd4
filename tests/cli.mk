# Run against release 1.0 too, if that can be built.
run-records: release-executable
