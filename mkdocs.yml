# The manual as a site: `make docs`. The pages in docs/ are plain Markdown, and this file gives their order.
site_name: hpcsim
strict: true
use_directory_urls: false # so that the site also opens from a folder
exclude_docs: |
  site/*.py
  __pycache__/
hooks: [docs/site/hooks.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from another server.
  navigation_depth: 2
extra_css: [site/manual.css]

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 90
            show_signature_annotations: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial:
      - install.md
      - tutorial.md
      - notebook.md
  - How to:
      - own-potential.md
      - lammps.md
      - camera.md
      - maps.md
      - protocols.md
      - measuring.md
      - showing.md
      - clusters.md
      - python.md
  - Methods:
      - models.md
      - swimmers.md
      - observables.md
      - structure.md
      - melting.md
      - converging.md
      - melting-images.md
      - mixture.md
  - Validation:
      - validation.md
      - results-melting.md
      - results-hexatic.md
      - results-mixture.md
      - performance.md
  - Reference:
      - studies.md
      - import-export.md
      - predict.md
      - report.md
      - reference-commands.md
      - reference-settings.md
      - reference-python.md
      - file-format.md
      - architecture.md
      - Changelog: changelog.md
  - glossary.md
