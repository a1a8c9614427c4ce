site_name: nabe
site_dir: target/site
strict: true
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
nav:
  - index.md
  - install.md
  - tour.md
  - Worked examples:
      - examples/intervals.md
      - examples/embeddings.md
      - examples/mail.md
      - examples/music.md
      - examples/cleaning.md
  - Guide:
      - commands.md
      - files.md
      - models.md
      - auto.md
      - additive.md
      - intervals.md
      - vector-index.md
      - approximate.md
      - promises.md
      - neighbors.md
      - text.md
      - media.md
      - pictures.md
      - scale.md
  - Libraries:
      - python.md
      - reference.md
      - rust.md
  - Inside:
      - performance.md
      - search-bounds.md
      - algorithms.md
      - model-file.md
      - architecture.md
