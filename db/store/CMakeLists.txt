find_package(SQLite3 3.35.5 REQUIRED)
tiletune_part(tiletune_store FOLDERS . USES tiletune_space SQLite::SQLite3)
tiletune_embed(tiletune_store migration_files GLOBS migrations/*.sql)
