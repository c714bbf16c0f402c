BEGIN TRANSACTION;
CREATE TABLE attestations (
  job_id INTEGER NOT NULL UNIQUE REFERENCES runs (job_id) ON DELETE CASCADE,
  key_id TEXT,
  unsigned_reason TEXT,
  envelope TEXT,
  CHECK ((envelope IS NULL) = (key_id IS NULL) AND (envelope IS NULL) <> (unsigned_reason IS NULL))
);
INSERT INTO "attestations" VALUES(4,NULL,'not_jsonrpc: the reply held no JSON-RPC response',NULL);
INSERT INTO "attestations" VALUES(1,'2a19fdc2e8515054',NULL,'{"payloadType":"application/vnd.edgekeeper.attestation+json;version=1","payload":"eyJhc3NlcnRpb25zIjpbeyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InJlYWNoYWJpbGl0eSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVU5WRVJJRklFRCIsImNoZWNrX2lkIjoibGF0ZW5jeV9wcm9maWxlIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiU0tJUFBFRCIsInJlYXNvbiI6eyJrZXkiOiJjcmVkZW50aWFsX3JlcXVpcmVkIiwicGFyYW1zIjp7fX19LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJ0cmFuc3BvcnRfdHlwZSIsImV2aWRlbmNlIjp7InRyYW5zcG9ydCI6InN0cmVhbWFibGUtaHR0cCJ9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJVTlZFUklGSUVEIiwiY2hlY2tfaWQiOiJwcm90b2NvbF9yZXZpc2lvbiIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5IjoiY3JlZGVudGlhbF9yZXF1aXJlZCIsInBhcmFtcyI6e319fSx7ImFzc2VydGlvbl9zdGF0dXMiOiJVTlZFUklGSUVEIiwiY2hlY2tfaWQiOiJkaXNjb3ZlcnlfaGFuZHNoYWtlIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiU0tJUFBFRCIsInJlYXNvbiI6eyJrZXkiOiJjcmVkZW50aWFsX3JlcXVpcmVkIiwicGFyYW1zIjp7fX19LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlVOVkVSSUZJRUQiLCJjaGVja19pZCI6InRvb2xzX2xpc3QiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJTS0lQUEVEIiwicmVhc29uIjp7ImtleSI6ImNyZWRlbnRpYWxfcmVxdWlyZWQiLCJwYXJhbXMiOnt9fX0seyJhc3NlcnRpb25fc3RhdHVzIjoiVU5WRVJJRklFRCIsImNoZWNrX2lkIjoiZXJyb3JfdGF4b25vbXkiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJTS0lQUEVEIiwicmVhc29uIjp7ImtleSI6ImNyZWRlbnRpYWxfcmVxdWlyZWQiLCJwYXJhbXMiOnt9fX0seyJhc3NlcnRpb25fc3RhdHVzIjoiVU5WRVJJRklFRCIsImNoZWNrX2lkIjoidGxzX2NlcnRpZmljYXRlIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiU0tJUFBFRCIsInJlYXNvbiI6eyJrZXkiOiJ0bHNfbm90X3VzZWQiLCJwYXJhbXMiOnt9fX0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InJlZGlyZWN0X3BvbGljeSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImF1dGhfbWV0YWRhdGEiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlVOVkVSSUZJRUQiLCJjaGVja19pZCI6InRvb2xfZGVzY3JpcHRpb25faHlnaWVuZSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5IjoiY3JlZGVudGlhbF9yZXF1aXJlZCIsInBhcmFtcyI6e319fSx7ImFzc2VydGlvbl9zdGF0dXMiOiJVTlZFUklGSUVEIiwiY2hlY2tfaWQiOiJ0b29sc2V0X2ZpbmdlcnByaW50IiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiU0tJUFBFRCIsInJlYXNvbiI6eyJrZXkiOiJjcmVkZW50aWFsX3JlcXVpcmVkIiwicGFyYW1zIjp7fX19LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlVOVkVSSUZJRUQiLCJjaGVja19pZCI6InNjaGVtYV9maW5nZXJwcmludCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5IjoiY3JlZGVudGlhbF9yZXF1aXJlZCIsInBhcmFtcyI6e319fSx7ImFzc2VydGlvbl9zdGF0dXMiOiJVTlZFUklGSUVEIiwiY2hlY2tfaWQiOiJ0b29sc2V0X3VuY2hhbmdlZF92c19hcHByb3ZlZCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5IjoiY3JlZGVudGlhbF9yZXF1aXJlZCIsInBhcmFtcyI6e319fSx7ImFzc2VydGlvbl9zdGF0dXMiOiJVTlZFUklGSUVEIiwiY2hlY2tfaWQiOiJzY2hlbWFfdW5jaGFuZ2VkX3ZzX2FwcHJvdmVkIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiU0tJUFBFRCIsInJlYXNvbiI6eyJrZXkiOiJjcmVkZW50aWFsX3JlcXVpcmVkIiwicGFyYW1zIjp7fX19XSwiYXV0aF9vYnNlcnZhdGlvbiI6eyJtZXRhZGF0YV9zaGEyNTYiOiJzaGEyNTY6Mzk2N2ZjOGEwYzJjYjFiYzQ2YzQzZDAzNTE4NTU4MTQ0Yjc5ZWI0NWI0ZGMxMDZhNTJmNTE2YWU0MmE4YjNlNCIsIm1ldGFkYXRhX3VybCI6Imh0dHA6Ly9nYXRlZC5sb2NhbGhvc3Q6NDQ5ODEvLndlbGwta25vd24vb2F1dGgtcHJvdGVjdGVkLXJlc291cmNlL21jcCIsInBhcmFtZXRlcl9uYW1lcyI6WyJyZXNvdXJjZV9tZXRhZGF0YSJdLCJzY2hlbWUiOiJiZWFyZXIifSwiY2Fub25pY2FsaXphdGlvbiI6Im5mYy1qY3MvdjEiLCJjb3ZlcmFnZSI6ImF1dGhfZ2F0ZWQiLCJvYnNlcnZlZF9hdCI6IjIwMjctMDEtMDRUMTA6Mzc6NDIuMDg2WiIsInByb3RvY29sX3JldmlzaW9uIjpudWxsLCJydW4iOnsiZmluaXNoZWRfYXQiOiIyMDI3LTAxLTA0VDEwOjM3OjQyLjA4NloiLCJzdGFydGVkX2F0IjoiMjAyNy0wMS0wNFQxMDozNzo0Mi4wNDRaIn0sInJ1bl9pZCI6Ijk1MzAyNjM3LTdkYTEtNGEwMS1hYmY3LTVmZThiM2NkNjBhOSIsInNjaGVtYV9maW5nZXJwcmludCI6bnVsbCwic3VpdGVfaWQiOiJlZGdla2VlcGVyIiwic3VpdGVfdmVyc2lvbiI6IjEuMCIsInRhcmdldCI6eyJlbmRwb2ludF91cmwiOiJodHRwOi8vZ2F0ZWQubG9jYWxob3N0OjQ0OTgxL21jcCIsInRyYW5zcG9ydCI6InN0cmVhbWFibGUtaHR0cCJ9LCJ0b29sc19kaWdlc3QiOm51bGwsInRvb2xzZXRfZmluZ2VycHJpbnQiOm51bGwsInRvb2xzZXRfcHJvamVjdGlvbl92ZXJzaW9uIjoidjEifQ==","signatures":[{"keyid":"2a19fdc2e8515054","sig":"kV6RjfJc0jUkToPGPGqwTtUBc2lG7YwTYCB2ds/Z49EI8UnW6FrpZB3NNm0Hcjg0dPoYS3rwvnP9CSvbatbqBg=="}]}');
INSERT INTO "attestations" VALUES(3,'2a19fdc2e8515054',NULL,'{"payloadType":"application/vnd.edgekeeper.attestation+json;version=1","payload":"eyJhc3NlcnRpb25zIjpbeyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InJlYWNoYWJpbGl0eSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImxhdGVuY3lfcHJvZmlsZSIsImV2aWRlbmNlIjp7Im4iOjMsInA1MF9tcyI6MiwicDk1X21zIjo3fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InRyYW5zcG9ydF90eXBlIiwiZXZpZGVuY2UiOnsidHJhbnNwb3J0Ijoic3RyZWFtYWJsZS1odHRwIn0sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJwcm90b2NvbF9yZXZpc2lvbiIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImRpc2NvdmVyeV9oYW5kc2hha2UiLCJldmlkZW5jZSI6eyJtZXRob2QiOiJzZXJ2ZXIvZGlzY292ZXIifSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InRvb2xzX2xpc3QiLCJldmlkZW5jZSI6eyJ0b29scyI6Mn0sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJlcnJvcl90YXhvbm9teSIsImV2aWRlbmNlIjp7ImZvcm0iOiJqc29ucnBjX2Vycm9yIn0sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlVOVkVSSUZJRUQiLCJjaGVja19pZCI6InRsc19jZXJ0aWZpY2F0ZSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5IjoidGxzX25vdF91c2VkIiwicGFyYW1zIjp7fX19LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJyZWRpcmVjdF9wb2xpY3kiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJhdXRoX21ldGFkYXRhIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJWRVJJRklFRCIsImNoZWNrX2lkIjoidG9vbF9kZXNjcmlwdGlvbl9oeWdpZW5lIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJWRVJJRklFRCIsImNoZWNrX2lkIjoidG9vbHNldF9maW5nZXJwcmludCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InNjaGVtYV9maW5nZXJwcmludCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVU5WRVJJRklFRCIsImNoZWNrX2lkIjoidG9vbHNldF91bmNoYW5nZWRfdnNfYXBwcm92ZWQiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJTS0lQUEVEIiwicmVhc29uIjp7ImtleSI6Im5vX2FwcHJvdmVkX2Jhc2VsaW5lIiwicGFyYW1zIjp7fX19LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlVOVkVSSUZJRUQiLCJjaGVja19pZCI6InNjaGVtYV91bmNoYW5nZWRfdnNfYXBwcm92ZWQiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJTS0lQUEVEIiwicmVhc29uIjp7ImtleSI6Im5vX2FwcHJvdmVkX2Jhc2VsaW5lIiwicGFyYW1zIjp7fX19XSwiYXV0aF9vYnNlcnZhdGlvbiI6bnVsbCwiY2Fub25pY2FsaXphdGlvbiI6Im5mYy1qY3MvdjEiLCJjb3ZlcmFnZSI6ImZ1bGwiLCJvYnNlcnZlZF9hdCI6IjIwMjctMDEtMDRUMTA6Mzc6NDIuMTA1WiIsInByb3RvY29sX3JldmlzaW9uIjoiMjAyNi0wNy0yOCIsInJ1biI6eyJmaW5pc2hlZF9hdCI6IjIwMjctMDEtMDRUMTA6Mzc6NDIuMTA1WiIsInN0YXJ0ZWRfYXQiOiIyMDI3LTAxLTA0VDEwOjM3OjQyLjA3NFoifSwicnVuX2lkIjoiNWMxMTM0ZWItMWM0NC00ZmM5LTlmMDQtZGU5ZjMzZjA3YmMxIiwic2NoZW1hX2ZpbmdlcnByaW50Ijoic2hhMjU2OmQwNWE2OGVkMDA4NzVhZjE1MWZlNTBkNzhlZjI3MjBkZTNlODQ3YmUwZjljNDY4YWQ0Mzg1YWJiZTRhMzhmMTUiLCJzdWl0ZV9pZCI6ImVkZ2VrZWVwZXIiLCJzdWl0ZV92ZXJzaW9uIjoiMS4wIiwidGFyZ2V0Ijp7ImVuZHBvaW50X3VybCI6Imh0dHA6Ly9tb2Rlcm4ubG9jYWxob3N0OjQ0OTgxL21jcCIsInRyYW5zcG9ydCI6InN0cmVhbWFibGUtaHR0cCJ9LCJ0b29sc19kaWdlc3QiOiJzaGEyNTY6MjBlOGIzMTM5ZTUzZDcxNGY2ODE1Zjc5NmQ5YTYxZGI5OWYyM2Q2Mjk3ZDdjMGY2NTQwYjkyMGRhNjdkYTJmMCIsInRvb2xzZXRfZmluZ2VycHJpbnQiOiJzaGEyNTY6NGI3YWM1YmVkNGM1ZjM1YzA5OGJjZDUwMjAzOTgzNTY1ZWJiMDRjYzNlMTQ2NDJjZTA1M2VjYjU3NTA3Zjc4ZCIsInRvb2xzZXRfcHJvamVjdGlvbl92ZXJzaW9uIjoidjEifQ==","signatures":[{"keyid":"2a19fdc2e8515054","sig":"qKP/xN7Ap/sLSVuzyJsOn3/UNVZJpX1AgRmMVqusoLWHqq5UsrUYa5IiN8UpbEuAxlvVJazfMn4xu2QOkX6BDg=="}]}');
INSERT INTO "attestations" VALUES(2,'2a19fdc2e8515054',NULL,'{"payloadType":"application/vnd.edgekeeper.attestation+json;version=1","payload":"eyJhc3NlcnRpb25zIjpbeyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InJlYWNoYWJpbGl0eSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImxhdGVuY3lfcHJvZmlsZSIsImV2aWRlbmNlIjp7Im4iOjYsInA1MF9tcyI6MywicDk1X21zIjoxNX0sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJ0cmFuc3BvcnRfdHlwZSIsImV2aWRlbmNlIjp7InRyYW5zcG9ydCI6InN0cmVhbWFibGUtaHR0cCJ9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJWRVJJRklFRCIsImNoZWNrX2lkIjoicHJvdG9jb2xfcmV2aXNpb24iLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJkaXNjb3ZlcnlfaGFuZHNoYWtlIiwiZXZpZGVuY2UiOnsibWV0aG9kIjoiaW5pdGlhbGl6ZSJ9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJWRVJJRklFRCIsImNoZWNrX2lkIjoidG9vbHNfbGlzdCIsImV2aWRlbmNlIjp7InRvb2xzIjoyfSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImVycm9yX3RheG9ub215IiwiZXZpZGVuY2UiOnsiZm9ybSI6Impzb25ycGNfZXJyb3IifSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVU5WRVJJRklFRCIsImNoZWNrX2lkIjoidGxzX2NlcnRpZmljYXRlIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiU0tJUFBFRCIsInJlYXNvbiI6eyJrZXkiOiJ0bHNfbm90X3VzZWQiLCJwYXJhbXMiOnt9fX0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InJlZGlyZWN0X3BvbGljeSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImF1dGhfbWV0YWRhdGEiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJ0b29sX2Rlc2NyaXB0aW9uX2h5Z2llbmUiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJ0b29sc2V0X2ZpbmdlcnByaW50IiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJWRVJJRklFRCIsImNoZWNrX2lkIjoic2NoZW1hX2ZpbmdlcnByaW50IiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJVTlZFUklGSUVEIiwiY2hlY2tfaWQiOiJ0b29sc2V0X3VuY2hhbmdlZF92c19hcHByb3ZlZCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5Ijoibm9fYXBwcm92ZWRfYmFzZWxpbmUiLCJwYXJhbXMiOnt9fX0seyJhc3NlcnRpb25fc3RhdHVzIjoiVU5WRVJJRklFRCIsImNoZWNrX2lkIjoic2NoZW1hX3VuY2hhbmdlZF92c19hcHByb3ZlZCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5Ijoibm9fYXBwcm92ZWRfYmFzZWxpbmUiLCJwYXJhbXMiOnt9fX1dLCJhdXRoX29ic2VydmF0aW9uIjpudWxsLCJjYW5vbmljYWxpemF0aW9uIjoibmZjLWpjcy92MSIsImNvdmVyYWdlIjoiZnVsbCIsIm9ic2VydmVkX2F0IjoiMjAyNy0wMS0wNFQxMDozNzo0Mi4xMTRaIiwicHJvdG9jb2xfcmV2aXNpb24iOiIyMDI1LTExLTI1IiwicnVuIjp7ImZpbmlzaGVkX2F0IjoiMjAyNy0wMS0wNFQxMDozNzo0Mi4xMTRaIiwic3RhcnRlZF9hdCI6IjIwMjctMDEtMDRUMTA6Mzc6NDIuMDc0WiJ9LCJydW5faWQiOiI3ZDBjMDViYi1hZDEzLTRmMmItYTQ2Zi0yNDQ1MGMyYWY3YTQiLCJzY2hlbWFfZmluZ2VycHJpbnQiOiJzaGEyNTY6ODYwNTIyNDJiZWIwOGQwYzA5OThhNTllZDYyMTQ0NWE0OTFhMWU2NTE0ZGUyYjFhYTdjYmE3NDAzYTIzNTYyZSIsInN1aXRlX2lkIjoiZWRnZWtlZXBlciIsInN1aXRlX3ZlcnNpb24iOiIxLjAiLCJ0YXJnZXQiOnsiZW5kcG9pbnRfdXJsIjoiaHR0cDovL2xlZ2FjeS5sb2NhbGhvc3Q6NDQ5ODEvbWNwIiwidHJhbnNwb3J0Ijoic3RyZWFtYWJsZS1odHRwIn0sInRvb2xzX2RpZ2VzdCI6InNoYTI1NjpkZmFiMDg4NmMyOTUxYWY5MWRkOTUyOTFkNTIzMjczZGI1MTkyMzU1NWNjN2JiMDliODA0N2NhZjM3ZmFiZDFjIiwidG9vbHNldF9maW5nZXJwcmludCI6InNoYTI1NjphNTZkYjY0YzY5MjlmN2U4MTAzYzM0MjZkNzI4NGJjYWNhZmE5MjY1OTdmYWM0ZDhhYzhkMWI4ZDgyNjg2NWE5IiwidG9vbHNldF9wcm9qZWN0aW9uX3ZlcnNpb24iOiJ2MSJ9","signatures":[{"keyid":"2a19fdc2e8515054","sig":"wI0xlFnCxwHPGRKpqjLpScvloyHkV+vDngVduRxuEQJBOC2Bk7qE6OJg3KzxTa2ccVZer2HeD1sBiFK6tVvbAA=="}]}');
INSERT INTO "attestations" VALUES(5,'0eedadf2372417c5',NULL,'{"payloadType":"application/vnd.edgekeeper.attestation+json;version=1","payload":"eyJhc3NlcnRpb25zIjpbeyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InJlYWNoYWJpbGl0eSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImxhdGVuY3lfcHJvZmlsZSIsImV2aWRlbmNlIjp7Im4iOjMsInA1MF9tcyI6MiwicDk1X21zIjo3fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InRyYW5zcG9ydF90eXBlIiwiZXZpZGVuY2UiOnsidHJhbnNwb3J0Ijoic3RyZWFtYWJsZS1odHRwIn0sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJwcm90b2NvbF9yZXZpc2lvbiIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6ImRpc2NvdmVyeV9oYW5kc2hha2UiLCJldmlkZW5jZSI6eyJtZXRob2QiOiJzZXJ2ZXIvZGlzY292ZXIifSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InRvb2xzX2xpc3QiLCJldmlkZW5jZSI6eyJ0b29scyI6Mn0sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJlcnJvcl90YXhvbm9teSIsImV2aWRlbmNlIjp7ImZvcm0iOiJqc29ucnBjX2Vycm9yIn0sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlVOVkVSSUZJRUQiLCJjaGVja19pZCI6InRsc19jZXJ0aWZpY2F0ZSIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IlNLSVBQRUQiLCJyZWFzb24iOnsia2V5IjoidGxzX25vdF91c2VkIiwicGFyYW1zIjp7fX19LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJyZWRpcmVjdF9wb2xpY3kiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOm51bGx9LHsiYXNzZXJ0aW9uX3N0YXR1cyI6IlZFUklGSUVEIiwiY2hlY2tfaWQiOiJhdXRoX21ldGFkYXRhIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJWRVJJRklFRCIsImNoZWNrX2lkIjoidG9vbF9kZXNjcmlwdGlvbl9oeWdpZW5lIiwiZXZpZGVuY2UiOnt9LCJleGVjdXRpb25fc3RhdHVzIjoiQ09NUExFVEVEIiwicmVhc29uIjpudWxsfSx7ImFzc2VydGlvbl9zdGF0dXMiOiJWRVJJRklFRCIsImNoZWNrX2lkIjoidG9vbHNldF9maW5nZXJwcmludCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiVkVSSUZJRUQiLCJjaGVja19pZCI6InNjaGVtYV9maW5nZXJwcmludCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6bnVsbH0seyJhc3NlcnRpb25fc3RhdHVzIjoiRkFJTEVEIiwiY2hlY2tfaWQiOiJ0b29sc2V0X3VuY2hhbmdlZF92c19hcHByb3ZlZCIsImV2aWRlbmNlIjp7fSwiZXhlY3V0aW9uX3N0YXR1cyI6IkNPTVBMRVRFRCIsInJlYXNvbiI6eyJrZXkiOiJmaW5nZXJwcmludF9iYXNlbGluZV9taXNtYXRjaCIsInBhcmFtcyI6eyJhcHByb3ZlZCI6InNoYTI1Njo0YjdhYzViZWQ0YzVmMzVjMDk4YmNkNTAyMDM5ODM1NjVlYmIwNGNjM2UxNDY0MmNlMDUzZWNiNTc1MDdmNzhkIn19fSx7ImFzc2VydGlvbl9zdGF0dXMiOiJGQUlMRUQiLCJjaGVja19pZCI6InNjaGVtYV91bmNoYW5nZWRfdnNfYXBwcm92ZWQiLCJldmlkZW5jZSI6e30sImV4ZWN1dGlvbl9zdGF0dXMiOiJDT01QTEVURUQiLCJyZWFzb24iOnsia2V5IjoiZmluZ2VycHJpbnRfYmFzZWxpbmVfbWlzbWF0Y2giLCJwYXJhbXMiOnsiYXBwcm92ZWQiOiJzaGEyNTY6ZDA1YTY4ZWQwMDg3NWFmMTUxZmU1MGQ3OGVmMjcyMGRlM2U4NDdiZTBmOWM0NjhhZDQzODVhYmJlNGEzOGYxNSJ9fX1dLCJhdXRoX29ic2VydmF0aW9uIjpudWxsLCJjYW5vbmljYWxpemF0aW9uIjoibmZjLWpjcy92MSIsImNvdmVyYWdlIjoiZnVsbCIsIm9ic2VydmVkX2F0IjoiMjAyNy0wMS0wNFQxMTozNzo0Ny43NjBaIiwicHJvdG9jb2xfcmV2aXNpb24iOiIyMDI2LTA3LTI4IiwicnVuIjp7ImZpbmlzaGVkX2F0IjoiMjAyNy0wMS0wNFQxMTozNzo0Ny43NjBaIiwic3RhcnRlZF9hdCI6IjIwMjctMDEtMDRUMTE6Mzc6NDcuNzQxWiJ9LCJydW5faWQiOiJkZGM0YzRiMS1kY2EyLTQwYjAtOGI0Mi03MzA1M2E3Mjg3MjEiLCJzY2hlbWFfZmluZ2VycHJpbnQiOiJzaGEyNTY6M2MwNjkwZjFjZmI5YTVjOGQ0NTM4OWMyOTUwOTU3NzcyZGFlZWYwMjhhYjNlMWUyZDA5MGRjNDMxNTMxNDZiZCIsInN1aXRlX2lkIjoiZWRnZWtlZXBlciIsInN1aXRlX3ZlcnNpb24iOiIxLjAiLCJ0YXJnZXQiOnsiZW5kcG9pbnRfdXJsIjoiaHR0cDovL21vZGVybi5sb2NhbGhvc3Q6NDQ5ODEvbWNwIiwidHJhbnNwb3J0Ijoic3RyZWFtYWJsZS1odHRwIn0sInRvb2xzX2RpZ2VzdCI6InNoYTI1Njo2MmU3YTcyYzI0MmFiNjhiNDI2ZDU2NTU2NGM5ZWNmMjNjODY1NDFlN2VkZjlmZDZhZWU2NDBmN2UzNzJjYjE3IiwidG9vbHNldF9maW5nZXJwcmludCI6InNoYTI1NjpiYTExZmZkYWRkN2JiOGUwY2FlNmI1ZWQxMTY0ODM4ODgyNGNhNDljNzU1Yjg3NzRiMDAzNjAxNmRkYjg2NGE1IiwidG9vbHNldF9wcm9qZWN0aW9uX3ZlcnNpb24iOiJ2MSJ9","signatures":[{"keyid":"0eedadf2372417c5","sig":"DgqrzMygAbJanjJn/9u6y03tvFClC+AHlUY96pbAlE2uOUI9Zg1+55xR8ufuTL32dw95uIepdeUm0mJTilnEDg=="}]}');
CREATE TABLE authored (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  digest TEXT NOT NULL,
  shard TEXT NOT NULL,
  PRIMARY KEY (pair, table_name, digest)
) WITHOUT ROWID;
INSERT INTO "authored" VALUES('d195d276b032305d55b4f575','customers','50dec866d6fe33c60ff509f3','d');
INSERT INTO "authored" VALUES('d195d276b032305d55b4f575','customers','6dbbe19cb05b7a1e7d37ad22','e');
INSERT INTO "authored" VALUES('d195d276b032305d55b4f575','customers','c423c367e90eeece7fe7d548','b');
INSERT INTO "authored" VALUES('d195d276b032305d55b4f575','customers','e01871218fec101dd0587116','1');
INSERT INTO "authored" VALUES('d195d276b032305d55b4f575','customers','e3bb4b7169e701979a929dad','8');
CREATE TABLE bookmarks (
  run_id TEXT NOT NULL,
  database_id TEXT NOT NULL,
  bookmark TEXT NOT NULL,
  taken_at INTEGER NOT NULL,
  PRIMARY KEY (run_id, database_id)
) WITHOUT ROWID;
CREATE TABLE compared_days (
  epoch TEXT NOT NULL,
  table_name TEXT NOT NULL,
  day INTEGER NOT NULL,
  shard TEXT NOT NULL,
  PRIMARY KEY (epoch, table_name, day, shard)
) WITHOUT ROWID;
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'0');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'1');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'2');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'3');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'4');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'5');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'6');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'7');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'8');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'9');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'a');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'b');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'c');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'d');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'e');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'f');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','customers',20822,'other');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'0');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'1');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'2');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'3');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'4');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'5');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'6');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'7');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'8');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'9');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'a');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'b');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'c');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'d');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'e');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'f');
INSERT INTO "compared_days" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',20822,'other');
CREATE TABLE edgekeeper_migrations (name TEXT PRIMARY KEY);
INSERT INTO "edgekeeper_migrations" VALUES('0001_storage');
INSERT INTO "edgekeeper_migrations" VALUES('0002_ledger');
INSERT INTO "edgekeeper_migrations" VALUES('0003_operations');
INSERT INTO "edgekeeper_migrations" VALUES('0004_mining');
CREATE TABLE hosts (
  host TEXT PRIMARY KEY,
  ready_at INTEGER,
  postponed_until INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
INSERT INTO "hosts" VALUES('gated.localhost',1799102927059,0);
INSERT INTO "hosts" VALUES('legacy.localhost',NULL,0);
INSERT INTO "hosts" VALUES('modern.localhost',1799066274213,0);
INSERT INTO "hosts" VALUES('not-mcp.localhost',1799091417800,0);
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  server_id INTEGER NOT NULL,
  host TEXT NOT NULL,
  round_id INTEGER NOT NULL,
  shard INTEGER NOT NULL,
  token TEXT NOT NULL,
  requested_at INTEGER NOT NULL,
  lease_until INTEGER NOT NULL,
  finished_at INTEGER,
  ending TEXT
);
INSERT INTO "jobs" VALUES(1,3,'gated.localhost',1,0,'dea7a59f60dd4b3ba1a373a869a3d3cb',1799059062039,1799059182039,1799059062099,'checked');
INSERT INTO "jobs" VALUES(2,2,'legacy.localhost',1,0,'dea7a59f60dd4b3ba1a373a869a3d3cb',1799059062039,1799059182039,1799059062115,'checked');
INSERT INTO "jobs" VALUES(3,1,'modern.localhost',1,0,'dea7a59f60dd4b3ba1a373a869a3d3cb',1799059062039,1799059182039,1799059062107,'checked');
INSERT INTO "jobs" VALUES(4,4,'not-mcp.localhost',1,1,'0d479dc2938a46388fda176907120c22',1799059062041,1799059182041,1799059062088,'checked');
INSERT INTO "jobs" VALUES(5,1,'modern.localhost',2,0,'f4cd37f3117e470db4f5fbdd0d72ecfe',1799062667736,1799062787736,1799062667779,'checked');
CREATE TABLE journal (
  run_id TEXT NOT NULL,
  step INTEGER NOT NULL,
  row_key TEXT NOT NULL,
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  epoch TEXT NOT NULL,
  owner TEXT,
  action TEXT NOT NULL,
  before_row TEXT,
  after_digest TEXT,
  was_authored INTEGER NOT NULL,
  state TEXT NOT NULL,
  written_at INTEGER NOT NULL,
  PRIMARY KEY (run_id, step, row_key)
) WITHOUT ROWID;
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671583,'["c1"]','d195d276b032305d55b4f575','customers','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'e01871218fec101dd0587116',0,'applied',1799062671583);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671583,'["c2"]','d195d276b032305d55b4f575','customers','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'c423c367e90eeece7fe7d548',0,'applied',1799062671583);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671583,'["c3"]','d195d276b032305d55b4f575','customers','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'50dec866d6fe33c60ff509f3',0,'applied',1799062671583);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671583,'["c4"]','d195d276b032305d55b4f575','customers','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'6dbbe19cb05b7a1e7d37ad22',0,'applied',1799062671583);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671583,'["c5"]','d195d276b032305d55b4f575','customers','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'e3bb4b7169e701979a929dad',0,'applied',1799062671583);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671589,'["o1"]','d195d276b032305d55b4f575','orders','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'a3cb97bb50b89ca8b031ea0c',0,'applied',1799062671589);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671589,'["o2"]','d195d276b032305d55b4f575','orders','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'3ad00ba2a34f569561b5d142',0,'applied',1799062671589);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671589,'["o3"]','d195d276b032305d55b4f575','orders','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'f3e5545ed64a1ac7924d6fa9',0,'applied',1799062671589);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671589,'["o4"]','d195d276b032305d55b4f575','orders','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'f6b44a7e64c9c418cabd78f1',0,'applied',1799062671589);
INSERT INTO "journal" VALUES('db8d744e-0849-49d1-af1d-e982d3b9f38f',1799062671589,'["o5"]','d195d276b032305d55b4f575','orders','4ab4ba0fc2714b60a59dc85e966c5293',NULL,'insert',NULL,'28fe6a29ef9851ff80a1e06d',0,'applied',1799062671589);
INSERT INTO "journal" VALUES('f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675838,'["o1"]','d195d276b032305d55b4f575','orders','0cdd00d1fa8a4ba5b47add1b6d2f52b5',NULL,'update','["o1",100]','db2b3526b07a7ad3d18ae375',0,'applied',1799062675838);
INSERT INTO "journal" VALUES('f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675843,'["o6"]','d195d276b032305d55b4f575','orders','0cdd00d1fa8a4ba5b47add1b6d2f52b5',NULL,'insert',NULL,'8d5d9369a3315561f26ec496',0,'applied',1799062675843);
INSERT INTO "journal" VALUES('f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675849,'["o4"]','d195d276b032305d55b4f575','orders','0cdd00d1fa8a4ba5b47add1b6d2f52b5',NULL,'delete','["o4",400]',NULL,0,'applied',1799062675849);
INSERT INTO "journal" VALUES('f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675849,'["o5"]','d195d276b032305d55b4f575','orders','0cdd00d1fa8a4ba5b47add1b6d2f52b5',NULL,'delete','["o5",500]',NULL,0,'applied',1799062675849);
CREATE TABLE leases (
  database_id TEXT NOT NULL,
  table_name TEXT NOT NULL,
  shard TEXT NOT NULL,
  token TEXT NOT NULL,
  purpose TEXT NOT NULL,
  process TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (database_id, table_name, shard)
) WITHOUT ROWID;
CREATE TABLE log_summaries (
  bucket_id TEXT NOT NULL,
  prefix TEXT NOT NULL,
  day TEXT NOT NULL,
  objects INTEGER NOT NULL,
  summary TEXT NOT NULL,
  PRIMARY KEY (bucket_id, prefix, day)
) WITHOUT ROWID;
CREATE TABLE mining_announcements (
  pair TEXT NOT NULL,
  item TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  announcement TEXT NOT NULL,
  posted_at INTEGER,
  PRIMARY KEY (pair, item)
) WITHOUT ROWID;
CREATE TABLE opt_outs (
  target TEXT PRIMARY KEY,
  recorded_at INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO "opt_outs" VALUES('private.example',1799062664042);
CREATE TABLE phases (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  phase TEXT NOT NULL,
  since INTEGER NOT NULL,
  epoch TEXT NOT NULL,
  frozen_at INTEGER,
  PRIMARY KEY (pair, table_name)
) WITHOUT ROWID;
INSERT INTO "phases" VALUES('d195d276b032305d55b4f575','customers','dual-write',1799062673039,'0cdd00d1fa8a4ba5b47add1b6d2f52b5',NULL);
INSERT INTO "phases" VALUES('d195d276b032305d55b4f575','orders','dual-write',1799062673039,'0cdd00d1fa8a4ba5b47add1b6d2f52b5',NULL);
CREATE TABLE repairs (
  epoch TEXT NOT NULL,
  table_name TEXT NOT NULL,
  last_at INTEGER NOT NULL,
  PRIMARY KEY (epoch, table_name)
) WITHOUT ROWID;
INSERT INTO "repairs" VALUES('0cdd00d1fa8a4ba5b47add1b6d2f52b5','orders',1799062675849);
CREATE TABLE rounds (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  dagster_run_id TEXT NOT NULL UNIQUE,
  started_at INTEGER NOT NULL,
  deadline_at INTEGER NOT NULL,
  requests INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "rounds" VALUES(1,'local-f0ff7c79-7f18-4d00-9c62-3e274329206c',1799059062018,1799059302018,6);
INSERT INTO "rounds" VALUES(2,'1b6f44aa-abc7-412c-b2e4-4395e0a41610',1799062667584,1799062907584,2);
CREATE TABLE runs (
  job_id INTEGER NOT NULL UNIQUE REFERENCES jobs (id) ON DELETE CASCADE,
  run_id TEXT NOT NULL,
  recorded_at INTEGER NOT NULL,
  status TEXT NOT NULL,
  reason TEXT,
  is_our_fault INTEGER NOT NULL,
  duration_ms INTEGER NOT NULL,
  postpone_ms INTEGER,
  protocol_revision TEXT,
  transport TEXT,
  tools_digest TEXT,
  toolset_fingerprint TEXT,
  schema_fingerprint TEXT,
  assertions TEXT NOT NULL
);
INSERT INTO "runs" VALUES(4,'6ddc3817-8923-47af-9653-bd6b4fe282e5',1799059062088,'not_mcp','not_jsonrpc',0,8,NULL,NULL,NULL,NULL,NULL,NULL,'[{"check_id":"reachability","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"latency_profile","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"p50_ms":2,"p95_ms":5,"n":2}},{"check_id":"transport_type","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"protocol_revision","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"discovery_handshake","execution_status":"COMPLETED","assertion_status":"FAILED","reason":{"key":"not_jsonrpc","params":{}},"evidence":{}},{"check_id":"tools_list","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"error_taxonomy","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"tls_certificate","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"tls_not_used","params":{}},"evidence":{}},{"check_id":"redirect_policy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"auth_metadata","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"tool_description_hygiene","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"toolset_fingerprint","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"schema_fingerprint","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"toolset_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}},{"check_id":"schema_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"probe_cascade_incomplete","params":{"after":"discovery_handshake"}},"evidence":{}}]');
INSERT INTO "runs" VALUES(1,'95302637-7da1-4a01-abf7-5fe8b3cd60a9',1799059062099,'auth_gated',NULL,0,41,NULL,NULL,'streamable-http',NULL,NULL,NULL,'[{"check_id":"reachability","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"latency_profile","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"transport_type","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"transport":"streamable-http"}},{"check_id":"protocol_revision","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"discovery_handshake","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"tools_list","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"error_taxonomy","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"tls_certificate","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"tls_not_used","params":{}},"evidence":{}},{"check_id":"redirect_policy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"auth_metadata","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"tool_description_hygiene","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"toolset_fingerprint","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"schema_fingerprint","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"toolset_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}},{"check_id":"schema_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"credential_required","params":{}},"evidence":{}}]');
INSERT INTO "runs" VALUES(3,'5c1134eb-1c44-4fc9-9f04-de9f33f07bc1',1799059062107,'ok',NULL,0,31,NULL,'2026-07-28','streamable-http','sha256:20e8b3139e53d714f6815f796d9a61db99f23d6297d7c0f6540b920da67da2f0','sha256:4b7ac5bed4c5f35c098bcd50203983565ebb04cc3e14642ce053ecb57507f78d','sha256:d05a68ed00875af151fe50d78ef2720de3e847be0f9c468ad4385abbe4a38f15','[{"check_id":"reachability","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"latency_profile","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"p50_ms":2,"p95_ms":7,"n":3}},{"check_id":"transport_type","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"transport":"streamable-http"}},{"check_id":"protocol_revision","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"discovery_handshake","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"method":"server/discover"}},{"check_id":"tools_list","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"tools":2}},{"check_id":"error_taxonomy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"form":"jsonrpc_error"}},{"check_id":"tls_certificate","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"tls_not_used","params":{}},"evidence":{}},{"check_id":"redirect_policy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"auth_metadata","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"tool_description_hygiene","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"toolset_fingerprint","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"schema_fingerprint","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"toolset_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"no_approved_baseline","params":{}},"evidence":{}},{"check_id":"schema_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"no_approved_baseline","params":{}},"evidence":{}}]');
INSERT INTO "runs" VALUES(2,'7d0c05bb-ad13-4f2b-a46f-24450c2af7a4',1799059062115,'ok',NULL,0,40,NULL,'2025-11-25','streamable-http','sha256:dfab0886c2951af91dd95291d523273db51923555cc7bb09b8047caf37fabd1c','sha256:a56db64c6929f7e8103c3426d7284bcacafa926597fac4d8ac8d1b8d826865a9','sha256:86052242beb08d0c0998a59ed621445a491a1e6514de2b1aa7cba7403a23562e','[{"check_id":"reachability","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"latency_profile","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"p50_ms":3,"p95_ms":15,"n":6}},{"check_id":"transport_type","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"transport":"streamable-http"}},{"check_id":"protocol_revision","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"discovery_handshake","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"method":"initialize"}},{"check_id":"tools_list","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"tools":2}},{"check_id":"error_taxonomy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"form":"jsonrpc_error"}},{"check_id":"tls_certificate","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"tls_not_used","params":{}},"evidence":{}},{"check_id":"redirect_policy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"auth_metadata","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"tool_description_hygiene","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"toolset_fingerprint","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"schema_fingerprint","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"toolset_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"no_approved_baseline","params":{}},"evidence":{}},{"check_id":"schema_unchanged_vs_approved","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"no_approved_baseline","params":{}},"evidence":{}}]');
INSERT INTO "runs" VALUES(5,'ddc4c4b1-dca2-40b0-8b42-73053a728721',1799062667778,'ok',NULL,0,19,NULL,'2026-07-28','streamable-http','sha256:62e7a72c242ab68b426d565564c9ecf23c86541e7edf9fd6aee640f7e372cb17','sha256:ba11ffdadd7bb8e0cae6b5ed11648388824ca49c755b8774b0036016ddb864a5','sha256:3c0690f1cfb9a5c8d45389c2950957772daeef028ab3e1e2d090dc43153146bd','[{"check_id":"reachability","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"latency_profile","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"p50_ms":2,"p95_ms":7,"n":3}},{"check_id":"transport_type","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"transport":"streamable-http"}},{"check_id":"protocol_revision","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"discovery_handshake","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"method":"server/discover"}},{"check_id":"tools_list","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"tools":2}},{"check_id":"error_taxonomy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{"form":"jsonrpc_error"}},{"check_id":"tls_certificate","execution_status":"SKIPPED","assertion_status":"UNVERIFIED","reason":{"key":"tls_not_used","params":{}},"evidence":{}},{"check_id":"redirect_policy","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"auth_metadata","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"tool_description_hygiene","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"toolset_fingerprint","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"schema_fingerprint","execution_status":"COMPLETED","assertion_status":"VERIFIED","reason":null,"evidence":{}},{"check_id":"toolset_unchanged_vs_approved","execution_status":"COMPLETED","assertion_status":"FAILED","reason":{"key":"fingerprint_baseline_mismatch","params":{"approved":"sha256:4b7ac5bed4c5f35c098bcd50203983565ebb04cc3e14642ce053ecb57507f78d"}},"evidence":{}},{"check_id":"schema_unchanged_vs_approved","execution_status":"COMPLETED","assertion_status":"FAILED","reason":{"key":"fingerprint_baseline_mismatch","params":{"approved":"sha256:d05a68ed00875af151fe50d78ef2720de3e847be0f9c468ad4385abbe4a38f15"}},"evidence":{}}]');
CREATE TABLE servers (
  id INTEGER PRIMARY KEY,
  url TEXT NOT NULL UNIQUE,
  host TEXT NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('active', 'paused', 'opted_out', 'removed', 'delisted')),
  source TEXT NOT NULL CHECK (source IN ('operator', 'registry')),
  names TEXT NOT NULL DEFAULT '[]',
  maintainer TEXT,
  listed_at INTEGER NOT NULL,
  unlisted_at INTEGER,
  period_ms INTEGER NOT NULL,
  slot INTEGER NOT NULL,
  due_at INTEGER NOT NULL,
  requested_at INTEGER NOT NULL DEFAULT 0,
  retries INTEGER NOT NULL DEFAULT 0,
  checked_at INTEGER,
  status TEXT,
  tools_digest TEXT,
  toolset_fingerprint TEXT,
  schema_fingerprint TEXT,
  approved_at INTEGER,
  approved_tools_digest TEXT,
  approved_toolset_fingerprint TEXT,
  approved_schema_fingerprint TEXT
);
INSERT INTO "servers" VALUES(1,'http://modern.localhost:44981/mcp','modern.localhost','active','operator','[]','The tide team',1799059062014,NULL,3600000,315175074213,1799066274213,1799062667736,0,1799062667778,'ok','sha256:62e7a72c242ab68b426d565564c9ecf23c86541e7edf9fd6aee640f7e372cb17','sha256:ba11ffdadd7bb8e0cae6b5ed11648388824ca49c755b8774b0036016ddb864a5','sha256:3c0690f1cfb9a5c8d45389c2950957772daeef028ab3e1e2d090dc43153146bd',1799062663355,'sha256:20e8b3139e53d714f6815f796d9a61db99f23d6297d7c0f6540b920da67da2f0','sha256:4b7ac5bed4c5f35c098bcd50203983565ebb04cc3e14642ce053ecb57507f78d','sha256:d05a68ed00875af151fe50d78ef2720de3e847be0f9c468ad4385abbe4a38f15');
INSERT INTO "servers" VALUES(2,'http://legacy.localhost:44981/mcp','legacy.localhost','paused','operator','[]',NULL,1799059062014,1799062663705,43200000,4577740760,1799105740760,1799059062039,0,1799059062115,'ok','sha256:dfab0886c2951af91dd95291d523273db51923555cc7bb09b8047caf37fabd1c','sha256:a56db64c6929f7e8103c3426d7284bcacafa926597fac4d8ac8d1b8d826865a9','sha256:86052242beb08d0c0998a59ed621445a491a1e6514de2b1aa7cba7403a23562e',NULL,NULL,NULL,NULL);
INSERT INTO "servers" VALUES(3,'http://gated.localhost:44981/mcp','gated.localhost','active','operator','[]',NULL,1799059062014,NULL,43200000,547728527059,1799102927059,1799059062039,0,1799059062099,'auth_gated',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "servers" VALUES(4,'http://not-mcp.localhost:44981/mcp','not-mcp.localhost','active','operator','[]',NULL,1799059062014,NULL,43200000,1079854617800,1799091417800,1799059062041,0,1799059062088,'not_mcp',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE settlements (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  conflict TEXT NOT NULL,
  settled_at INTEGER NOT NULL,
  PRIMARY KEY (pair, table_name, conflict)
) WITHOUT ROWID;
INSERT INTO "settlements" VALUES('d195d276b032305d55b4f575','customers','df806b9ae1d2',1799062674441);
CREATE TABLE tombstones (
  bucket_id TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  remaining TEXT,
  PRIMARY KEY (bucket_id, account_digest)
) WITHOUT ROWID;
CREATE TABLE tool_changes (
  job_id INTEGER PRIMARY KEY,
  server_id INTEGER NOT NULL,
  seen_at INTEGER NOT NULL,
  digest_before TEXT NOT NULL,
  digest_after TEXT NOT NULL
);
INSERT INTO "tool_changes" VALUES(5,1,1799062667778,'sha256:20e8b3139e53d714f6815f796d9a61db99f23d6297d7c0f6540b920da67da2f0','sha256:62e7a72c242ab68b426d565564c9ecf23c86541e7edf9fd6aee640f7e372cb17');
CREATE TABLE tool_lists (
  digest TEXT NOT NULL,
  part INTEGER NOT NULL,
  stored_at INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (digest, part)
);
INSERT INTO "tool_lists" VALUES('sha256:20e8b3139e53d714f6815f796d9a61db99f23d6297d7c0f6540b920da67da2f0',0,1799059062107,'[{"description":"Find the parcels that match a query.","inputSchema":{"properties":{"limit":{"default":20,"maximum":100,"minimum":1,"type":"integer"},"query":{"description":"Which parcels, by name or number.","type":"string"}},"required":["query"],"type":"object"},"name":"find_parcels"},{"description":"Get the parcels that match a query.","inputSchema":{"properties":{"limit":{"default":20,"maximum":100,"minimum":1,"type":"integer"},"query":{"description":"Which parcels, by name or number.","type":"string"}},"required":["query"],"type":"object"},"name":"get_parcels"}]');
INSERT INTO "tool_lists" VALUES('sha256:dfab0886c2951af91dd95291d523273db51923555cc7bb09b8047caf37fabd1c',0,1799059062115,'[{"description":"Get the invoices that match a query.","inputSchema":{"properties":{"limit":{"default":20,"maximum":100,"minimum":1,"type":"integer"},"query":{"description":"Which invoices, by name or number.","type":"string"}},"required":["query"],"type":"object"},"name":"get_invoices"},{"description":"Get the parcels that match a query.","inputSchema":{"properties":{"limit":{"default":20,"maximum":100,"minimum":1,"type":"integer"},"query":{"description":"Which parcels, by name or number.","type":"string"}},"required":["query"],"type":"object"},"name":"get_parcels"}]');
INSERT INTO "tool_lists" VALUES('sha256:62e7a72c242ab68b426d565564c9ecf23c86541e7edf9fd6aee640f7e372cb17',0,1799062667778,'[{"description":"Get the parcels that match a query.","inputSchema":{"properties":{"limit":{"default":20,"maximum":100,"minimum":1,"type":"integer"},"query":{"description":"Which parcels, by name or number.","type":"string"}},"required":["query"],"type":"object"},"name":"get_parcels"},{"inputSchema":{"type":"object"},"name":"new_tool"}]');
CREATE TABLE verdicts (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  shard TEXT NOT NULL,
  run_id TEXT NOT NULL,
  compared_at INTEGER NOT NULL,
  source_count INTEGER NOT NULL,
  table_count INTEGER NOT NULL,
  outcomes TEXT NOT NULL,
  examples TEXT NOT NULL,
  listing TEXT NOT NULL,
  clean_since INTEGER,
  PRIMARY KEY (pair, table_name, shard)
) WITHOUT ROWID;
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','0','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','1','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','225b43e6c9f7e81',1799062674430);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','2','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','5dbf99b89c6bd308',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','3','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','4','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','5','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','6','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','7','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','8','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','e58fcfdf0b307d43',1799062674430);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','9','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','a','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','b','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"expected":1}','[{"outcome":"expected","row":"c2","object":"customers/c2.json","reason":"D1 is ahead in visits"}]','215da4bb611fa0a2',1799062674430);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','c','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','d','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"expected":1}','[{"outcome":"expected","row":"c3","object":"customers/c3.json","reason":"a conflict that was settled for D1"}]','704d983f5873705e',1799062674430);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','e','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','5efc1aecb7689526',1799062674430);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','f','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','customers','other','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','0','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','1','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','b12b427efd3a6d28',1799062675827);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','2','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',NULL);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','3','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','4','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',NULL);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','5','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','6','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','7','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','34be45dbd38139e0',1799062675827);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','8','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','9','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','a','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','b','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','c','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','d','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','fd31c3c5b9624e41',NULL);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','e','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,1,1,'{"same":1}','[]','c4931841ac0322cd',NULL);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','f','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
INSERT INTO "verdicts" VALUES('d195d276b032305d55b4f575','orders','other','f7ac958d-9b27-4158-9129-6c6699c3f82c',1799062675827,0,0,'{}','[]','0',1799062671574);
CREATE INDEX servers_by_host ON servers (host, state, due_at);
CREATE INDEX hosts_by_readiness ON hosts (ready_at);
CREATE UNIQUE INDEX one_open_job_per_server ON jobs (server_id) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX one_open_job_per_host ON jobs (host) WHERE finished_at IS NULL;
CREATE INDEX jobs_by_token ON jobs (token);
CREATE INDEX jobs_by_time ON jobs (requested_at);
CREATE INDEX jobs_by_server ON jobs (server_id);
CREATE INDEX attestations_with_key ON attestations (job_id, key_id);
CREATE INDEX tool_changes_by_server ON tool_changes (server_id);
CREATE TRIGGER new_server_readies_host AFTER INSERT ON servers
BEGIN
  INSERT INTO hosts (host) SELECT NEW.host WHERE NOT EXISTS (SELECT 1 FROM hosts WHERE host = NEW.host);
  UPDATE hosts
  SET ready_at = max(postponed_until, (SELECT min(due_at) FROM servers WHERE host = NEW.host AND state = 'active'))
  WHERE host = NEW.host;
END;
CREATE TRIGGER changed_server_readies_host AFTER UPDATE OF state, due_at ON servers
WHEN NEW.state <> OLD.state OR NEW.due_at <> OLD.due_at
BEGIN
  UPDATE hosts
  SET ready_at = max(postponed_until, (SELECT min(due_at) FROM servers WHERE host = NEW.host AND state = 'active'))
  WHERE host = NEW.host;
END;
CREATE TRIGGER claim_moves_due_time AFTER INSERT ON jobs
BEGIN
  UPDATE servers
  SET requested_at = NEW.requested_at,
      due_at = NEW.requested_at + max(period_ms / 2, 600000)
        + ((slot - NEW.requested_at - max(period_ms / 2, 600000)) % period_ms + period_ms) % period_ms
  WHERE id = NEW.server_id;
END;
CREATE TRIGGER ending_gives_slot_back AFTER UPDATE OF finished_at ON jobs
WHEN OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL
BEGIN
  UPDATE servers
  SET retries = iif(retries < 3, retries + 1, 0), due_at = iif(retries < 3, requested_at + 600000, due_at)
  WHERE id = NEW.server_id AND NOT EXISTS (SELECT 1 FROM runs WHERE job_id = NEW.id AND NOT is_our_fault);
END;
CREATE TRIGGER run_updates_server AFTER INSERT ON runs
WHEN NOT NEW.is_our_fault
BEGIN
  INSERT INTO tool_changes (job_id, server_id, seen_at, digest_before, digest_after)
  SELECT NEW.job_id, id, NEW.recorded_at, tools_digest, NEW.tools_digest FROM servers
  WHERE id = (SELECT server_id FROM jobs WHERE id = NEW.job_id) AND tools_digest <> NEW.tools_digest;
  UPDATE servers
  SET checked_at = NEW.recorded_at, status = NEW.status, retries = 0,
      tools_digest = coalesce(NEW.tools_digest, tools_digest),
      toolset_fingerprint = iif(NEW.tools_digest IS NULL, toolset_fingerprint, NEW.toolset_fingerprint),
      schema_fingerprint = iif(NEW.tools_digest IS NULL, schema_fingerprint, NEW.schema_fingerprint)
  WHERE id = (SELECT server_id FROM jobs WHERE id = NEW.job_id);
END;
CREATE TRIGGER run_postpones_host AFTER INSERT ON runs
WHEN NEW.postpone_ms IS NOT NULL
BEGIN
  UPDATE hosts
  SET postponed_until = NEW.recorded_at + NEW.postpone_ms, ready_at = max(ready_at, NEW.recorded_at + NEW.postpone_ms)
  WHERE host = (SELECT host FROM jobs WHERE id = NEW.job_id);
END;
CREATE TRIGGER opt_out_stops_checks AFTER INSERT ON opt_outs
BEGIN
  UPDATE servers SET state = 'opted_out', unlisted_at = NEW.recorded_at
  WHERE (url = NEW.target OR host = NEW.target) AND state = 'active';
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('rounds',2);
INSERT INTO "sqlite_sequence" VALUES('jobs',5);
COMMIT;
