// A heading of a `table.sortable` sorts each body by its cells' `data-value`, or else by their text.
// The first click puts the best first. Cells with an empty `data-value` stay last in both directions.
for (const heading of document.querySelectorAll("table.sortable thead th")) {
  const button = document.createElement("button");
  const detail = heading.querySelector("small");
  button.append(...[...heading.childNodes].filter((node) => node !== detail));
  heading.prepend(button);
  button.addEventListener("click", () => {
    const table = heading.closest("table");
    const order = heading.getAttribute("aria-sort");
    const descending = order ? order === "ascending" : heading.dataset.best === "high";
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

    const key = (row) => {
      const cell = row.cells[heading.cellIndex];
      return cell ? (cell.dataset.value ?? cell.textContent.trim()) : "";
    };
    const compare = (a, b) => {
      if (a === "" || b === "") return (a === "") - (b === "");
      return (descending ? -1 : 1) * (isNaN(a - b) ? a.localeCompare(b) : a - b);
    };
    for (const body of table.tBodies) {
      body.append(...[...body.querySelectorAll("tr:not(.band)")].sort((a, b) => compare(key(a), key(b))));
    }
  });
}

// A picture is a button that enlarges it. A strip is then cut into its frames, so that each fills a phone's width.
const dialog = document.querySelector("dialog");
const element = (tag, ...content) => {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
};
for (const picture of document.querySelectorAll(".strip img, .panels img")) {
  const strip = picture.closest(".strip");
  const button = Object.assign(element("button"), { className: "enlarge", ariaLabel: `Enlarge: ${picture.alt}` });
  picture.replaceWith(button);
  button.append(picture);
  button.addEventListener("click", () => {
    const captions = [...(strip?.querySelectorAll(".captions span") ?? [])];
    const frames = captions.map((caption, at) => {
      const image = Object.assign(picture.cloneNode(), { alt: "" });
      image.style.cssText = `--count: ${captions.length}; --at: ${at}`;
      return element("figure", image, element("figcaption", caption.textContent));
    });
    const title = element("p", strip?.querySelector("figcaption")?.textContent ?? "");
    dialog.lastChild.replaceChildren(title, ...(frames.length ? frames : [picture.cloneNode()]));
    dialog.showModal();
  });
}
dialog.addEventListener("click", () => dialog.close());

// What is too wide for the page says that it scrolls, and the keyboard can reach it.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const overflows = target.scrollWidth > target.clientWidth + 1;
    target.tabIndex = overflows ? 0 : -1;
    requestAnimationFrame(() => target.classList.toggle("overflows", overflows));
  }
});
for (const part of document.querySelectorAll(".scroll")) widths.observe(part);

// An address or a link that names a folded section opens it.
const unfold = (address) => {
  const section = document.getElementById(address.slice(1));
  if (section?.matches("details")) section.open = true;
  section?.scrollIntoView();
};
for (const link of document.querySelectorAll('a[href^="#"]')) link.addEventListener("click", () => unfold(link.hash));
addEventListener("hashchange", () => unfold(location.hash));
unfold(location.hash);

// A printed page holds everything, also in a browser that does not print what is folded.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const section of folded) section.open = true;
  addEventListener("afterprint", () => folded.forEach((section) => (section.open = false)), { once: true });
});
