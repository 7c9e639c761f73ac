-- A factor is a table with a column for each of its variables and, unless it is a constraint, one number.
--
--   * A row is one combination of states. No combination is listed twice, and no state is NULL.
--   * A combination with no row is impossible, so zeros take no space.
--   * A weight is finite and not negative. In a conditional table, the weights for each combination
--     of parents sum to 1.
--   * A variable's states are those that its tables list. They are matched by label.

-- A Bayesian network: why is the grass wet?

CREATE TEMPORARY TABLE season (season TEXT, p DOUBLE PRECISION);
INSERT INTO season VALUES ('dry', 0.6), ('rainy', 0.4);

CREATE TEMPORARY TABLE rain (season TEXT, rain TEXT, p DOUBLE PRECISION);
INSERT INTO rain VALUES
  ('dry', 'yes', 0.1), ('dry', 'no', 0.9),
  ('rainy', 'yes', 0.7), ('rainy', 'no', 0.3);

CREATE TEMPORARY TABLE sprinkler (season TEXT, sprinkler TEXT, p DOUBLE PRECISION);
INSERT INTO sprinkler VALUES
  ('dry', 'on', 0.5), ('dry', 'off', 0.5),
  ('rainy', 'on', 0.1), ('rainy', 'off', 0.9);

CREATE TEMPORARY TABLE grass (rain TEXT, sprinkler TEXT, grass TEXT, p DOUBLE PRECISION);
INSERT INTO grass VALUES
  ('yes', 'on', 'wet', 1.0),
  ('yes', 'off', 'wet', 0.9), ('yes', 'off', 'dry', 0.1),
  ('no', 'on', 'wet', 0.8), ('no', 'on', 'dry', 0.2),
  ('no', 'off', 'dry', 1.0);

-- A constraint network: which bicycles can be built? Each table lists the pairs that fit.

CREATE TEMPORARY TABLE frame_wheels (frame TEXT, wheels TEXT);
INSERT INTO frame_wheels VALUES ('road', 'slim'), ('city', 'slim'), ('city', 'wide'), ('trail', 'wide');

CREATE TEMPORARY TABLE wheels_brakes (wheels TEXT, brakes TEXT);
INSERT INTO wheels_brakes VALUES ('slim', 'rim'), ('slim', 'disc'), ('wide', 'disc'), ('fat', 'drum');

CREATE TEMPORARY TABLE frame_rack (frame TEXT, rack TEXT);
INSERT INTO frame_rack VALUES ('road', 'none'), ('city', 'none'), ('city', 'rear'), ('trail', 'none');
