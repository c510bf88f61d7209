tiletune_test(base_test USES tiletune_base Threads::Threads)
