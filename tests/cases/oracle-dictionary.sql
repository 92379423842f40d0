-- A stand-in, for H2, for the dictionary that DM and Oracle document: only the columns that the manuals name.
CREATE SCHEMA sales;
CREATE TABLE sales.orders (shop_id INT, id INT, city VARCHAR(40), amount DECIMAL(12,2), PRIMARY KEY (shop_id, id));
CREATE SCHEMA sys;
CREATE TABLE all_tables (owner VARCHAR, table_name VARCHAR, num_rows INT);
INSERT INTO all_tables VALUES ('SALES', 'ORDERS', 400), ('SYSDBA', 'SHOPS', NULL), ('SYS', 'SYSOBJECTS', 9), ('SALES', 'MTAB$_DAILY', 1),
  ('SALES', 'MLOG$_ORDERS', 1);
CREATE TABLE all_synonyms (owner VARCHAR, synonym_name VARCHAR, table_owner VARCHAR, table_name VARCHAR, db_link VARCHAR);
INSERT INTO all_synonyms VALUES ('SALES', 'BILLS', 'SALES', 'ORDERS', NULL), ('PUBLIC', 'BILLS', 'SYSDBA', 'SHOPS', NULL),
  ('PUBLIC', 'STORES', 'SYSDBA', 'SHOPS', NULL), ('SALES', 'OLD_BILLS', 'SALES', 'BILLS', NULL),
  ('SALES', 'FAR', 'SALES', 'ORDERS', 'ELSEWHERE'), ('SALES', 'CIRCLE', 'SALES', 'CIRCLE', NULL);
CREATE SYNONYM sales.bills FOR sales.orders;
CREATE TABLE all_views (owner VARCHAR, view_name VARCHAR);
INSERT INTO all_views VALUES ('SALES', 'DAILY');
CREATE TABLE all_tab_comments (owner VARCHAR, table_name VARCHAR, table_type VARCHAR, comments VARCHAR);
INSERT INTO all_tab_comments VALUES ('SALES', 'ORDERS', 'TABLE', '订单'), ('SYSDBA', 'ORDERS', 'TABLE', 'another');
CREATE TABLE all_tab_columns (owner VARCHAR, table_name VARCHAR, column_name VARCHAR, column_id INT, data_type VARCHAR,
  data_precision INT, data_scale INT, char_length INT, nullable VARCHAR, data_default CLOB);
INSERT INTO all_tab_columns VALUES
  ('SALES', 'ORDERS', 'AMOUNT', 4, 'NUMBER', 12, 2, 0, 'Y', '0'), ('SALES', 'ORDERS', 'CITY', 3, 'VARCHAR2', NULL, NULL, 40, 'Y', NULL),
  ('SYSDBA', 'SHOPS', 'ID', 1, 'INT', NULL, 0, 0, 'N', NULL),
  ('SALES', 'ORDERS', 'SHOP_ID', 1, 'INT', NULL, 0, 0, 'N', NULL), ('SALES', 'ORDERS', 'ID', 2, 'NUMBER', NULL, NULL, 0, 'N', NULL);
CREATE TABLE all_col_comments (owner VARCHAR, table_name VARCHAR, column_name VARCHAR, comments VARCHAR);
INSERT INTO all_col_comments VALUES ('SALES', 'ORDERS', 'CITY', '城市');
CREATE TABLE all_constraints (owner VARCHAR, constraint_name VARCHAR, constraint_type VARCHAR, table_name VARCHAR,
  r_owner VARCHAR, r_constraint_name VARCHAR, delete_rule VARCHAR);
INSERT INTO all_constraints VALUES ('SALES', 'PK', 'P', 'ORDERS', NULL, NULL, NULL), ('SYSDBA', 'PK', 'P', 'SHOPS', NULL, NULL, NULL),
  ('SALES', 'FK', 'R', 'ORDERS', 'SYSDBA', 'PK', 'CASCADE');
CREATE TABLE all_cons_columns (owner VARCHAR, constraint_name VARCHAR, table_name VARCHAR, column_name VARCHAR, position INT);
INSERT INTO all_cons_columns VALUES ('SALES', 'PK', 'ORDERS', 'ID', 2), ('SALES', 'PK', 'ORDERS', 'SHOP_ID', 1),
  ('SYSDBA', 'PK', 'SHOPS', 'TOWN', 2), ('SYSDBA', 'PK', 'SHOPS', 'ID', 1), ('SALES', 'FK', 'ORDERS', 'CITY', 2), ('SALES', 'FK', 'ORDERS', 'SHOP_ID', 1);
CREATE TABLE all_indexes (owner VARCHAR, index_name VARCHAR, table_owner VARCHAR, table_name VARCHAR, uniqueness VARCHAR);
INSERT INTO all_indexes VALUES ('SALES', 'BY_CITY', 'SALES', 'ORDERS', 'NONUNIQUE');
CREATE TABLE all_ind_columns (index_owner VARCHAR, index_name VARCHAR, column_name VARCHAR, column_position INT);
INSERT INTO all_ind_columns VALUES ('SALES', 'BY_CITY', 'CITY', 1);
CREATE VIEW user_tables AS SELECT table_name FROM all_tables WHERE owner = USER AND table_name = 'ORDERS';
CREATE VIEW user_views AS SELECT view_name FROM all_views WHERE owner = USER;
CREATE VIEW sys.systablecomments AS SELECT owner schname, table_name tvname, comments comment$ FROM public.all_tab_comments;
CREATE VIEW sys.syscolumncomments AS SELECT owner schname, table_name tvname, column_name colname, comments comment$ FROM public.all_col_comments;
CREATE TABLE v$dm_ini (para_name VARCHAR, para_value VARCHAR);
CREATE USER sales PASSWORD 'vendor-secret';
GRANT SELECT ON sales.orders TO sales;
INSERT INTO sales.orders VALUES (1, 1, 'Wuhan', 5);
