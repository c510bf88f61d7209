tiletune_test(verify_test USES tiletune_user)
