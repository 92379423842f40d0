name: release

on:
  push:
    tags: ["v*"]

jobs:
  linux:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, processor: x86_64 }
          - { runner: ubuntu-24.04-arm, processor: aarch64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: 21 }
      - run: scripts/dist ${{ matrix.processor }} "$JAVA_HOME"
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.processor }}
          path: |
            target/archives/*.tar.gz*
            target/archives/*.whl
            target/archives/*.tgz
            target/archives/*.mcpb

  desktop:
    strategy:
      matrix:
        include:
          - { runner: macos-14, name: macos-aarch64, binary: anydb }
          - { runner: windows-2022, name: windows-x86_64, binary: anydb.exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: 21 }
      - run: cargo build --locked --profile dist
      - name: Run the demo
        run: |
          target/dist/anydb driver install h2
          target/dist/anydb query --demo 'SELECT COUNT(*) FROM orders'
      - name: Pack
        run: |
          folder=anydb-${GITHUB_REF_NAME#v}-${{ matrix.name }}
          mkdir "$folder"
          cp -r target/dist/${{ matrix.binary }} README*.md LICENSE-* docs "$folder"
          mkdir packages
          tar -czf "packages/$folder.tar.gz" "$folder"
          python scripts/package target/dist/${{ matrix.binary }} ${{ matrix.name }} packages
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: packages/*

  publish:
    needs: [linux, desktop]
    runs-on: ubuntu-24.04
    permissions: { contents: write }
    steps:
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
