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
  - Guide:
      - guide/table.md
      - guide/models.md
      - guide/text.md
      - guide/media.md
      - guide/search.md
      - guide/shipping.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/api.md
      - reference/rust.md
      - reference/files.md
      - reference/media.md
      - reference/warnings.md
      - reference/scale.md
      - reference/models.md
      - reference/neighbors.md
      - reference/vectors.md
      - reference/model-file.md
      - reference/scores.md
      - reference/decisions.md
      - reference/pictures.md
      - reference/bibliography.md
  - Internals:
      - internals/architecture.md
      - internals/search.md
      - internals/algorithms.md
      - internals/file-format.md
  - figures.md
