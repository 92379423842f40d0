package anydb;

import java.io.File;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.sql.Driver;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;

/** Loads drivers, each set of jars apart from the others, since vendors reuse each other's class names. */
final class Drivers {
    private static final Map<List<Object>, ClassLoader> LOADERS = new HashMap<>();
    private static final int MOST_SERVICES = 100;

    private Drivers() {}

    static synchronized ClassLoader loader(List<Object> jars) throws MalformedURLException {
        ClassLoader loader = LOADERS.get(jars);
        if (loader == null) {
            URL[] urls = new URL[jars.size()];
            for (int i = 0; i < urls.length; i++) {
                urls[i] = new File((String) jars.get(i)).toURI().toURL();
            }
            loader = new URLClassLoader(urls, ClassLoader.getSystemClassLoader().getParent()) {
                /** A driver loads its socket factory by name. */
                @Override
                protected Class<?> findClass(String name) throws ClassNotFoundException {
                    return name.equals("anydb.UnixSockets") ? UnixSockets.class : super.findClass(name);
                }
            };
            LOADERS.put(jars, loader);
        }
        return loader;
    }

    /** The driver of this class, or with no class any that the jars declare, if it takes the URL. */
    static Driver find(ClassLoader loader, String className, String url)
            throws ReflectiveOperationException, SQLException {
        if (className == null) {
            for (Driver driver : declared(loader, new ArrayList<String>())) {
                if (driver.acceptsURL(url)) {
                    return driver;
                }
            }
            return null;
        }
        try {
            Driver driver = Class.forName(className, true, loader).asSubclass(Driver.class).getConstructor().newInstance();
            return driver.acceptsURL(url) ? driver : null;
        } catch (ClassNotFoundException absent) {
            return null;
        }
    }

    /** The properties that a driver says it reads; none if it does not say. */
    static List<String> propertyNames(Driver driver, String url) {
        List<String> names = new ArrayList<>();
        try {
            for (DriverPropertyInfo property : driver.getPropertyInfo(url, new Properties())) {
                names.add(property.name);
            }
        } catch (SQLException | RuntimeException | LinkageError unknown) {
            names.clear();
        }
        return names;
    }

    /** What the jars declare, for an error message. */
    static String names(ClassLoader loader) {
        List<String> names = new ArrayList<>();
        for (Driver driver : declared(loader, names)) {
            names.add(driver.getClass().getName());
        }
        return String.join(", ", names);
    }

    private static List<Driver> declared(ClassLoader loader, List<String> problems) {
        List<Driver> drivers = new ArrayList<>();
        Iterator<Driver> services = ServiceLoader.load(Driver.class, loader).iterator();
        for (int tries = 0; tries < MOST_SERVICES; tries++) {
            try {
                if (!services.hasNext()) {
                    break;
                }
                drivers.add(services.next());
            } catch (ServiceConfigurationError | LinkageError broken) {
                String problem = "one that does not load (" + (broken.getCause() == null ? broken : broken.getCause()) + ")";
                if (!problems.contains(problem)) {
                    problems.add(problem);
                }
            }
        }
        return drivers;
    }
}
