site_name: toushi 透视
site_dir: build/site
strict: true
use_directory_urls: false # so that the site also opens from a folder
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/mkdocs_hooks.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Google's fonts do not load in China
  features: [navigation.tabs, content.code.copy, search.highlight]
plugins:
  - search:
      lang: [en, zh] # jieba cuts the Chinese into words
      separator: '[\s\u200b\-.,:;!?()/=]+'
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
      inline_syntax: [dollar]
      block_syntax: []
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub

nav:
  - Manual:
      - Start: index.md
      - tasks.md
      - training.md
      - troubleshooting.md
      - inspection.md
      - experiments.md
      - own-layers.md
      - homework.md
      - pretrained.md
      - deploying.md
      - python.md
      - language.md
      - windows.md
  - Translation:
      - translators.md
      - documents.md
      - real-text.md
      - checks.md
      - amounts.md
      - little-data.md
      - corrections.md
  - Guide:
      - guide/index.md
      - guide/01-tokens.md
      - guide/02-embeddings.md
      - guide/03-attention.md
      - guide/04-masks.md
      - guide/05-heads.md
      - guide/06-feed-forward.md
      - guide/07-encoder.md
      - guide/08-decoder.md
      - guide/09-loss.md
      - guide/10-decoding.md
      - guide/11-training.md
      - guide/12-scores.md
      - guide/13-pre-norm.md
      - guide/14-rotary.md
      - guide/15-muon.md
      - guide/16-rmsnorm.md
      - guide/17-gating.md
      - guide/18-grouped-queries.md
      - guide/19-your-own-layer.md
      - guide/20-sampling.md
      - guide/21-lora.md
      - guide/22-chat.md
      - guide/23-images.md
      - guide/24-series.md
      - guide/25-multimodal.md
  - 中文手册:
      - 开始: index.zh-CN.md
      - tasks.zh-CN.md
      - translators.zh-CN.md
      - troubleshooting.zh-CN.md
      - own-layers.zh-CN.md
      - homework.zh-CN.md
      - windows.zh-CN.md
  - 中文教程:
      - guide/index.zh-CN.md
      - guide/01-tokens.zh-CN.md
      - guide/02-embeddings.zh-CN.md
      - guide/03-attention.zh-CN.md
      - guide/04-masks.zh-CN.md
      - guide/05-heads.zh-CN.md
      - guide/06-feed-forward.zh-CN.md
      - guide/07-encoder.zh-CN.md
      - guide/08-decoder.zh-CN.md
      - guide/09-loss.zh-CN.md
      - guide/10-decoding.zh-CN.md
      - guide/11-training.zh-CN.md
      - guide/12-scores.zh-CN.md
      - guide/13-pre-norm.zh-CN.md
      - guide/14-rotary.zh-CN.md
      - guide/15-muon.zh-CN.md
      - guide/16-rmsnorm.zh-CN.md
      - guide/17-gating.zh-CN.md
      - guide/18-grouped-queries.zh-CN.md
      - guide/19-your-own-layer.zh-CN.md
      - guide/20-sampling.zh-CN.md
      - guide/21-lora.zh-CN.md
      - guide/22-chat.zh-CN.md
      - guide/23-images.zh-CN.md
      - guide/24-series.zh-CN.md
      - guide/25-multimodal.zh-CN.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - performance.md
      - architecture.md
      - repository/CHANGELOG.md
      - repository/CONTRIBUTING.md
