tiletune_test(hopper_test USES tiletune_verify)
