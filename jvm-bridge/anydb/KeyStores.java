package anydb;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;

/** Writes PEM files as key stores, in the JVM's temporary folder, which anydb removes when it ends. */
final class KeyStores {
    /** Known only to this process, so that a store which is left behind gives no key away. */
    static final String PASSWORD = UUID.randomUUID().toString();

    /** The path of each store, by its contents. */
    private static final Map<String, String> WRITTEN = new HashMap<>();

    private KeyStores() {}

    static synchronized String trustStore(String pem) throws GeneralSecurityException, IOException {
        if (!WRITTEN.containsKey(pem)) {
            KeyStore store = empty("JKS");
            for (Certificate authority : certificates(pem)) {
                store.setCertificateEntry("authority-" + store.size(), authority);
            }
            WRITTEN.put(pem, write(store, ".jks"));
        }
        return WRITTEN.get(pem);
    }

    static synchronized String keyStore(String pem, byte[] pkcs8) throws GeneralSecurityException, IOException {
        String contents = pem + Arrays.toString(pkcs8);
        if (!WRITTEN.containsKey(contents)) {
            Certificate[] chain = certificates(pem);
            KeyFactory factory = KeyFactory.getInstance(chain[0].getPublicKey().getAlgorithm());
            PrivateKey key = factory.generatePrivate(new PKCS8EncodedKeySpec(pkcs8));
            KeyStore store = empty("PKCS12");
            // pgJDBC takes only this alias, and tells the format by the file's ending.
            store.setKeyEntry("user", key, PASSWORD.toCharArray(), chain);
            WRITTEN.put(contents, write(store, ".p12"));
        }
        return WRITTEN.get(contents);
    }

    private static Certificate[] certificates(String pem) throws GeneralSecurityException {
        return CertificateFactory.getInstance("X.509")
                .generateCertificates(new ByteArrayInputStream(pem.getBytes(StandardCharsets.UTF_8)))
                .toArray(new Certificate[0]);
    }

    private static KeyStore empty(String type) throws GeneralSecurityException, IOException {
        KeyStore store = KeyStore.getInstance(type);
        store.load(null, null);
        return store;
    }

    private static String write(KeyStore store, String ending) throws GeneralSecurityException, IOException {
        Path file = Files.createTempFile("anydb-", ending);
        try (OutputStream output = Files.newOutputStream(file)) {
            store.store(output, PASSWORD.toCharArray());
        }
        return file.toString();
    }
}
