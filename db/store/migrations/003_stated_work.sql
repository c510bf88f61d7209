-- What a runner's `space` reply said of a named problem's work. 0 is unknown.
ALTER TABLE problem_spaces ADD COLUMN flops REAL NOT NULL DEFAULT 0;
ALTER TABLE problem_spaces ADD COLUMN bytes REAL NOT NULL DEFAULT 0;
ALTER TABLE sweep_tasks ADD COLUMN flops REAL NOT NULL DEFAULT 0;
ALTER TABLE sweep_tasks ADD COLUMN bytes REAL NOT NULL DEFAULT 0;
