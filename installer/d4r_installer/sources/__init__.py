"""Where a game's new files come from: releases, pinned downloads and model builders."""
