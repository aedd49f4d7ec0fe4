-- A store as fleet-discovery 0.1.0 left it, but with nothing set to expire. Every later version must open it.
PRAGMA application_id = 1181512772;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE records (revision INTEGER PRIMARY KEY, key TEXT NOT NULL, value TEXT NOT NULL, expires_at INTEGER);
INSERT INTO records VALUES(2,'owner/dev/gs-1','"8b6efd1f-b2e5-44a3-96c4-59badaa022b4"',NULL);
INSERT INTO records VALUES(7,'config/dev/','{"agentConfig":{"recycle":{"emptySeconds":60}}}',NULL);
INSERT INTO records VALUES(10,'attempt/dev/allocation:k1','{"confirmed":true,"id":"cacbdb24-99f2-4145-804c-79854f7b05d0","answer":{"allocationId":"cacbdb24-99f2-4145-804c-79854f7b05d0","status":"confirmed","serverId":"gs-1","ip":"127.0.0.1","port":7777}}',NULL);
INSERT INTO records VALUES(13,'hold/dev/r1','"hold:r1"',NULL);
INSERT INTO records VALUES(14,'attempt/dev/hold:r1','{"confirmed":true,"id":"r1","answer":{"reservationId":"r1","status":"pending","seats":1,"serverId":"gs-1","ip":"127.0.0.1","port":7777,"playerIds":["ann"],"context":null,"createdAt":1798231896834,"expiresAt":1798231956834,"ownerKind":"backend","ownerPlayerId":null}}',NULL);
INSERT INTO records VALUES(15,'ticket/dev/t1','{"ticket":{"ticketId":"t1","partySize":1,"playerId":null,"attributes":null,"context":null,"queue":"default","sessionSize":2,"minSessionSize":null,"relaxAfterSeconds":null,"filters":{"version":"","meta":{}},"rules":{},"latency":{},"maxLatencyMs":null,"joinInProgress":false},"created_at":1798231896845,"arrival":1}',NULL);
INSERT INTO records VALUES(16,'desired/dev/backend','3',NULL);
INSERT INTO records VALUES(17,'retire/dev/gs-1','{"version":"1"}',NULL);
INSERT INTO records VALUES(18,'server/dev/gs-1','{"owner":"8b6efd1f-b2e5-44a3-96c4-59badaa022b4","hung_up_at":null,"updated_at":1798231896868,"agent":{"instance_id":"d3ea9329-2c3c-4d7e-ab64-23df0d3aa97e","version":"0.1.0"},"server":{"server_id":"gs-1","name":"gs-1","address":"127.0.0.1","ports":[{"name":"game","port":7777}],"version":"1"},"status":{"state":"draining","reason":"retiring","detail":null,"meta":{},"counters":{"players":{"count":0,"capacity":16,"free":15},"sessions":{"count":1,"capacity":1,"free":0}},"sessions":[{"allocation_id":"cacbdb24-99f2-4145-804c-79854f7b05d0","claims":{"sessions":1},"started_at":1798231896826}],"backfills":[],"holds":[{"reservation_id":"r1","seats":1,"ttl_ms":59966}],"joinable":null,"config_error":null},"exits":[{"reason":"requested","exit_code":null,"signal":"SIGTERM","detail":"an operator asked for it","at":1798231896769}]}',NULL);
COMMIT;
