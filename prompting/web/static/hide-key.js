// Removes the sign-in key from the address bar once it has set the session cookie.
const url = new URL(location.href);
url.searchParams.delete("key");
history.replaceState(null, "", url);
