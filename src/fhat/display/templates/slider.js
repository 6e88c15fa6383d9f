for (const slider of document.querySelectorAll(".fhat-slider")) {
  const input = slider.querySelector("input");
  if (!input) continue;
  input.disabled = false;
  input.oninput = () => {
    for (const part of slider.querySelectorAll("[data-stop]")) {
      const shown = part.dataset.stop === input.value;
      if (part instanceof SVGElement) part.setAttribute("display", shown ? "inline" : "none");
      else part.hidden = !shown;
    }
    input.setAttribute("aria-valuetext", slider.querySelector("output :not([hidden])").textContent);
  };
  input.oninput();
}
