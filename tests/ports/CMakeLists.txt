blockpipe_add_suites()
