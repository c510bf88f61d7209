tiletune_test(space_test USES tiletune_space)
