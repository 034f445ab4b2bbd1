"""CUV-GAN (Wataoka et al.): one file for each stage, and the two recipes that join them."""
