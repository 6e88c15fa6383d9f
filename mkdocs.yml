site_name: fhat
use_directory_urls: false
strict: true
hooks: [manual/hooks.py]
extra_css: [style.css]
theme:
  name: material
  font: false
  palette: { primary: white, accent: blue }
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - tables
  - toc: { permalink: true }
nav:
  - A tour: index.md
  - Guide:
      - comparing.md
      - formulas.md
      - files.md
      - command-line.md
      - saved-models.md
      - large-data.md
      - from-r.md
      - scikit-learn.md
  - Labs:
      - labs/ch02.md
      - labs/ch03.md
      - labs/ch04.md
      - labs/ch05.md
      - labs/ch06.md
      - labs/ch07.md
      - labs/ch08.md
      - labs/ch09.md
      - labs/ch10.md
      - labs/ch11.md
      - labs/ch12.md
      - labs/ch13.md
  - Methods:
      - methods/exploration.md
      - methods/simulation.md
      - methods/linear.md
      - methods/generalized.md
      - methods/classification.md
      - methods/resampling.md
      - methods/interpretation.md
      - methods/selection.md
      - methods/shrinkage.md
      - methods/smooth.md
      - methods/trees.md
      - methods/svm.md
      - methods/networks.md
      - methods/survival.md
      - methods/unsupervised.md
      - methods/testing.md
  - Look up:
      - reference.md
      - limits.md
      - benchmarks.md
      - architecture.md
