// The copy button and the QR code of `templates/copy-field.html`.

async function fetchQrCode(url, text) {
  const response = await fetch(url, { method: "POST", body: new URLSearchParams({ text }) });
  if (!response.ok) throw new Error(`POST ${url} returned status ${response.status}`);
  return (await response.json()).image;
}

for (const field of document.querySelectorAll("[data-copy-field]")) {
  const [input, copyButton, qrButton, status, image] = ["input", "[data-copy]", "[data-show-qr]", "[role=status]", "img"]
    .map((selector) => field.querySelector(selector));
  // Only the browser knows the host name by which it reached the page.
  if (input.dataset.link) input.value = new URL(input.dataset.link, location.href);
  input.addEventListener("focus", () => input.select());

  copyButton.addEventListener("click", () => {
    input.focus();
    input.setSelectionRange(0, input.value.length);
    // `navigator.clipboard` is undefined over plain HTTP, which is how a home's page is usually served.
    const isCopied = document.execCommand("copy");
    status.textContent = isCopied ? copyButton.dataset.success : copyButton.dataset.failure;
    if (isCopied) copyButton.focus();
  });

  qrButton.addEventListener("click", async () => {
    const isExpanded = image.parentElement.hidden;
    try {
      image.src ||= await fetchQrCode(field.dataset.qrUrl, input.value);
    } catch {
      status.textContent = qrButton.dataset.failure;
      return;
    }
    status.textContent = "";
    image.parentElement.hidden = !isExpanded;
    qrButton.setAttribute("aria-expanded", isExpanded);
  });
}
