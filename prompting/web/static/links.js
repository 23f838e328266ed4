// Warns that links to a loopback address work on no other device.
byId("only-here").hidden = !["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
