tiletune_part(tiletune_schemas FOLDERS . USES tiletune_base)
