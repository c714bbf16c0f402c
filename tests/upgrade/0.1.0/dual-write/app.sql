BEGIN TRANSACTION;
CREATE TABLE customers (
	id TEXT NOT NULL, 
	name TEXT, 
	visits INTEGER, 
	PRIMARY KEY (id)
);
INSERT INTO "customers" VALUES('c1','Customer 1',1);
INSERT INTO "customers" VALUES('c5','Customer 5',5);
INSERT INTO "customers" VALUES('c2','Customer 2',20);
INSERT INTO "customers" VALUES('c3','Renamed in the table',3);
INSERT INTO "customers" VALUES('c4','Customer 4',4);
INSERT INTO "customers" VALUES('c6','Customer 6',1);
CREATE TABLE orders (
	id TEXT NOT NULL, 
	cents INTEGER, 
	PRIMARY KEY (id)
);
INSERT INTO "orders" VALUES('o3',300);
INSERT INTO "orders" VALUES('o2',200);
INSERT INTO "orders" VALUES('o1',150);
INSERT INTO "orders" VALUES('o6',600);
COMMIT;
